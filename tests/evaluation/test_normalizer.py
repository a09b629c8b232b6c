import re

import pytest

from fastspeech.common import files
from fastspeech.evaluation import EVERYDAY_SENTENCES, Errors, count_errors, read_lines, words


def test_plain_english_is_split_into_its_letters_and_apostrophes():
    rows = read_lines(files.bundled("data/demo") / "metadata.csv").values()
    demo = [row.rpartition("|")[2] for row in rows]
    extra = ["Don't re-read the dogs' well-known 'tale'; I did, no doubt.", "Mix it in a civil way"]
    for text in [*read_lines(EVERYDAY_SENTENCES).values(), *demo, *extra]:
        expected = re.findall(r"[a-z]+(?:'[a-z]+)?", text.lower())
        assert words(text) == words(" ".join(expected).upper()) == expected


@pytest.mark.parametrize(
    ("language", "text", "heard"),
    [
        ("en-us", "Dr. Lee paid twenty-one dollars.", " Doctor Lee paid $21."),
        ("en-us", "It’s the 3rd café, in 1962.", "IT'S THE THIRD CAFE IN NINETEEN SIXTY TWO"),
        ("de", "Die Straße hat dreiundzwanzig Häuser.", "die Strasse hat 23 Ha\u0308user"),
        ("de", "eintausend oder zwei Komma fünf", "1.000 oder 2,5"),
        ("fr", "L’été a vingt-deux jours !", "l'été a 22 jours"),
        ("ru", "Ещё пять рубле́й.", "еще 5 рублей"),
        ("tr", "IŞIK İYİ", "ışık iyi"),
        ("ar", "كَتَبَ الوَلَدُ", "كتب الولد."),
        ("cmn", "你好，世界。", "你好 世界"),
        ("characters", "Kia ora, e hoa!", "kia ora e hoa"),
        # The recogniser may choose another script.
        ("sr", "Љубав и њен џеп, Ђорђе.", "Ljubav i njen džep, Đorđe."),
        ("cmn", "这本书在图书馆里。", "這本書在圖書館裡。"),
        ("yue", "我們聽音樂。", "我们听音乐。"),
    ],
)
def test_two_spellings_of_the_same_words_have_no_errors(language, text, heard):
    assert words(text, language) == words(heard, language) != []


def test_marks_that_change_a_word_count():
    assert words("नमस्ते दुनिया।", "hi") == ["नमस्ते", "दुनिया"]
    assert count_errors("Il a dû", "il a du", "fr").word_errors == 1


def test_a_script_without_spaces_is_counted_by_character():
    assert count_errors("你好世界", "你号世界", "cmn") == Errors(1, 4, 1, 4)


def test_words_that_the_voice_cannot_say_are_errors():
    assert words("Say привет 2 times 😀") == ["say", "привет", "two", "times"]


def test_digits_stay_where_there_are_no_words_for_them():
    assert words("Mae 12 ci", "gd") == ["mae", "12", "ci"]


def test_rates_weigh_sentences_by_their_length():
    total = count_errors("a big red bus", "a bit red bus now", "en") + count_errors("go", "", "en")
    assert (total.wer, total.cer) == (3 / 5, 7 / 15)
