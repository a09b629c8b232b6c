import re
from itertools import product

import pytest

from fastspeech.errors import TextError
from fastspeech.text import check_language, split_sentences, split_words
from fastspeech.text.g2p import espeak
from fastspeech.text.g2p.ipa_chart import nearest_phone

from .helpers import symbols


@pytest.mark.parametrize(
    ("unknown", "near"), [("german", "de for"), ("de-de", "de for"), ("pt-bra", "pt-br for")]
)
def test_an_unknown_language_is_refused_with_near_codes(unknown, near):
    with pytest.raises(TextError, match=f"Near it: .*{near}"):
        check_language(unknown)


@pytest.mark.parametrize(
    ("language", "written", "said"),
    [
        ("de", "3,5", "drei Komma fünf"),
        ("de", "1.000 und 2 000", "ein tausend und zwei tausend"),
        ("de", "am 3. Mai 1962", "am dritten Mai neunzehnhundertzweiundsechzig"),
        ("de", "der 2. Hund kostet €3,50", "der zweite Hund kostet drei Euro fünfzig"),
        ("de", "z. B. um 13:30 Uhr", "zum Beispiel um dreizehn Uhr dreißig"),
        ("fr", "le 2e, M. Roy", "le deuxième, monsieur Roy"),
        ("fr-fr", "1\u202f000", "mille"),
        ("pt-BR", "R$ 2,50", "dois reais 50"),
        ("fi", "3. päivä", "kolmas päivä"),
        ("hi", "१२", "12"),
        ("fr", "-3 °C, -7,5", "moins trois degrés Celsius, moins 7,5"),
        ("ru", "–5, 2 км", "минус пять, 2 километра"),
        ("es", "el 05/11/2024", "el 5 de noviembre de 2024"),
        ("it", "2024-11-01", "primo novembre 2024"),
        ("es", "31/02/2024", "31 / 02 / 2024"),
        ("nl", "10-15 kg, 9-4=5", "10 tot 15 kilogram, 9 min 4 = 5"),
        ("fr", "Henri IV, Le XVIIIe, Ier", "Henri quatre, Le dix-huitième, premier"),
        ("es", "Isabel II, siglo XIX", "Isabel segunda, siglo 19"),
        ("de", "Karl V. kam mit Otto II. an", "Karl der Fünfte kam mit Otto dem Zweiten an"),
        ("de", "im XIX. Jahrhundert", "im neunzehnten Jahrhundert"),
        ("it", "la II guerra", "la seconda guerra"),
        ("ru", "в XIX веке", "в девятнадцатом веке"),
    ],
)
def test_numbers_are_read_as_their_language_writes_them(language, written, said):
    check_language(language)
    assert "".join(symbols(written, language)) == "".join(symbols(said, language))


@pytest.mark.parametrize(
    ("language", "text"),
    [("da", "Vil I have"), ("sv", "VI ÄR HÄR"), ("de", "Herr X kam"), ("de", "A 5 0020")],
)
def test_a_word_or_a_letter_is_not_a_numeral(language, text):
    assert " ".join(word.text for word in split_words(text, language)[0]) == text


@pytest.mark.slow
def test_every_language_reads_measures_dates_and_prices_to_an_end():
    parts = ("25°C", "3 km/h", "5 m²", "2024-03-09", "4,50 €", "XIV")
    for language, part in product(espeak._voices(), parts):
        words, unspoken = split_words(part, language)
        assert words or re.search(r"\d", unspoken), (language, part)


def test_an_ordinal_does_not_end_a_sentence_and_a_number_may():
    words, _ = split_words("Am 3. Mai wurde er 30. Dann ging er.", "de")
    assert [sentence[-1].text for sentence in split_sentences(words)] == ["30", "er"]


def test_elisions_and_liaisons_stay_in_their_words():
    assert "".join(symbols("l’homme a-t-il", "fr")) == "lɔmatil"


def test_a_borrowed_word_leaves_no_mark_of_its_language():
    assert espeak.falls_back_to_english("le football", "fr")
    assert not {"(", ")"} & set("".join(symbols("le football", "fr")))


def test_chinese_has_a_word_for_each_character_and_keeps_its_tones():
    words, _ = split_words("妈麻，马骂。", "cmn")
    assert [word.text + word.pause for word in words] == ["妈", "麻,", "马", "骂."]
    assert len({symbols(word.text, "cmn")[1] for word in words}) == 4
    assert nearest_phone("ɑ2", ["ɑ5", "ɒ2"]) == "ɒ2"


@pytest.mark.parametrize(
    ("language", "text", "unspoken"), [("ja", "日本です", "日本"), ("de", "gut 你 да", "你да")]
)
def test_letters_that_espeak_would_only_describe_are_reported(language, text, unspoken):
    words, left_out = split_words(text, language)
    assert (len(words), left_out) == (1, unspoken)


def test_characters_are_their_own_symbols_and_digits_are_reported(monkeypatch):
    monkeypatch.setattr(espeak, "_library", None)
    check_language("characters")
    assert symbols("Ŋa’é, 12 ok", "characters") == list("ŋa'éok")
    assert split_words("Ŋa 12%", "characters")[1] == "12%"


def test_a_language_with_no_dictionary_is_refused(monkeypatch):
    monkeypatch.setattr(espeak, "pronounce", lambda phrase, language: [])
    with pytest.raises(TextError, match="no dictionary"):
        check_language("de")
