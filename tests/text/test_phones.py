import pytest

from fastspeech.errors import TextError
from fastspeech.text import Phone, SymbolTable, split_words, timings, transcribe
from fastspeech.text.g2p.ipa_chart import nearest_phone

from .helpers import by_word


def test_context_decides_the_pronunciation():
    assert by_word("the apple")[0] == "ðɪ"
    assert by_word("the pear")[0] == "ðə"
    assert by_word("IT IS US") == by_word("it is us")


def test_a_word_in_no_dictionary_is_pronounced():
    assert by_word("a florbish zant")[1:] == ["flɔːɹbɪʃ", "zænt"]


@pytest.mark.parametrize("character", "0123456789wx")
def test_a_very_long_word_loses_no_sound(character):
    assert "".join(by_word(character * 200)).count(by_word(character)[0]) == 200


def test_a_long_phrase_of_long_numbers_loses_no_sound():
    assert "".join(by_word("777,777 " * 60)).count("sɛvən") == 6 * 60


def test_pauses_open_and_close_a_transcript():
    phones = transcribe(split_words("Yes, no", "en-us")[0], "en-us").phones
    assert [phone.symbol for phone in phones if phone.word < 0] == ["<start>", ",", "<pause>"]


def test_an_unknown_language_is_an_error():
    with pytest.raises(TextError, match=r"'xx'.*data\.language"):
        split_words("Hello", "xx")
    words, _ = split_words("Hello", "en-us")
    with pytest.raises(TextError, match=r"'no-such'.*data\.language"):
        transcribe(words, "no-such")


@pytest.mark.parametrize(
    ("unknown", "expected"), [("ʒ", "ʃ"), ("x", "h"), ("ɔɪ", "aɪ"), ("ɑ̃", "ɑː"), ("dʒ", "tʃ")]
)
def test_the_nearest_sound_stands_in(unknown, expected):
    assert nearest_phone(unknown, ["p", "m", "h", "ʃ", "tʃ", "iː", "aɪ", "ɑː", "uː"]) == expected


def test_an_unheard_sound_is_replaced_with_one_notice(caplog):
    table = SymbolTable(["<start>", ".", "ʃ", "ɑː"])
    phones = [Phone("<start>"), Phone("ʒ", 0, 0), Phone("ɑː", 1, 0), Phone("ʒ", 0, 1), Phone("?")]
    assert table.encode(phones).tolist() == [[0, 0, 0], [2, 0, 1], [3, 1, 2], [2, 0, 3], [1, 0, 0]]
    assert caplog.text.count('"ʒ"') == 1


def test_timings_leave_pauses_as_gaps():
    phones = [Phone("<start>"), Phone("h", 0, 0), Phone("aɪ", 1, 0), Phone(","), Phone("oʊ", 0, 1)]
    words, sounds = timings(["Hi", "oh"], phones, [1, 2, 3, 4, 5], 0.5)
    assert [(w.text, w.start, w.end) for w in words] == [("Hi", 0.5, 3.0), ("oh", 5.0, 7.5)]
    assert [sound.text for sound in sounds] == ["h", "ˈaɪ", "oʊ"]
