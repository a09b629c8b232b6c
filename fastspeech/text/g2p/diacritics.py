"""Applying the written marks of stress and tone that eSpeak NG ignores."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from fastspeech.common.languages import family
from fastspeech.text.g2p.ipa_chart import has_vowel
from fastspeech.text.g2p.phonemes import Phoneme, word_phonemes
from fastspeech.text.g2p.tones import TONE_MARKS
from fastspeech.text.languages import CHARACTERS

_ACUTE = "\u0301"
_GRAVE = "\u0300"
_VOWEL = "[аеёиоуыэюяіїєәөүұ]"
_CYRILLIC_VOWELS = re.compile(rf"(?i)({_VOWEL})([{_ACUTE}{_GRAVE}]?)")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
# A keyboard has no Cyrillic vowel with an accent, so people type the Latin one that looks like it.
_LOOKALIKES = str.maketrans(
    {latin: f"{vowel}{_ACUTE}" for latin, vowel in zip("áéóýÁÉÓÝ", "аеоуАЕОУ", strict=True)}
    | {composed: unicodedata.normalize("NFD", composed) for composed in "ѐѝЀЍ"}
)
_TONE_MARK = re.compile(f"[{TONE_MARKS}]")
_LATIN_VOWELS = re.compile(r"(?:[aeiouyæø][\u0300-\u036f]*)+")


def respell(word: str, language: str) -> str:
    """Remove a Cyrillic word's stress marks, so that eSpeak NG finds it in its dictionary."""
    if not _CYRILLIC.search(word):
        return word
    word = word.translate(_LOOKALIKES)
    if family(language) == "bg":  # its rules do read the grave accent
        return word.replace(_ACUTE, _GRAVE)
    return _CYRILLIC_VOWELS.sub(r"\1", word)


def apply_diacritics(word: str, phonemes: list[Phoneme], language: str) -> list[Phoneme]:
    """Return a word's `phonemes` with the stress and the tones that are written on the word."""
    if _CYRILLIC.search(word):
        return _move_stress(word, phonemes, language) or phonemes
    phonemes = list(phonemes)
    for mark in _TONE_MARK.finditer(word):
        before = phonemes[: max(len(word_phonemes(word[: mark.end()], language)), 1)]
        place = (_nuclei(before) or [len(before) - 1])[-1]
        phonemes[place] = (phonemes[place][0] + mark[0], phonemes[place][1])
    return phonemes


@lru_cache(maxsize=4096)
def ignores_stress(word: str, language: str) -> bool:
    """Return whether an accent seems to ask for a stress that the word will not get."""
    if language == CHARACTERS or word.isascii():
        return False
    if _CYRILLIC.search(word):
        phonemes = word_phonemes(respell(word, language), language)
        return _move_stress(word, list(phonemes), language) is None
    letters = unicodedata.normalize("NFD", word.lower())
    vowels = _LATIN_VOWELS.findall(letters)
    marked = [i for i, vowel in enumerate(vowels) if _ACUTE in vowel or _GRAVE in vowel]
    # French accents, in English loans too, choose a vowel and not a stress.
    french = family(language) == "fr" or (family(language) == "en" and re.search("[éèà]", word))
    if not marked or len(vowels) < 2 or french:
        return False
    if all(_has_rules_for(accent, language) for accent in (_ACUTE, _GRAVE) if accent in letters):
        return False
    bare = unicodedata.normalize("NFC", letters.replace(_ACUTE, "").replace(_GRAVE, ""))
    phonemes = word_phonemes(word.lower(), language)
    stresses = [phonemes[place][1] for place in _nuclei(phonemes)]
    has_it = len(stresses) == len(vowels) and any(stresses[index] == 1 for index in marked)
    return not has_it and phonemes == word_phonemes(bare, language)


def _has_rules_for(accent: str, language: str) -> bool:
    """Return whether eSpeak NG's rules for the language take notice of this accent."""
    words = (unicodedata.normalize("NFC", w) for w in (f"ba{accent}tata", f"batata{accent}"))
    return len({word_phonemes(word, language) for word in words}) > 1


def _nuclei(phonemes: Sequence[Phoneme]) -> list[int]:
    """Return the indices of the phonemes that hold a vowel."""
    return [place for place, (symbol, _) in enumerate(phonemes) if has_vowel(symbol)]


def _move_stress(word: str, phonemes: list[Phoneme], language: str) -> list[Phoneme] | None:
    """Return a Cyrillic word's phonemes, stressed as its accents say.

    Returns None if its vowel letters cannot be paired with its vowel phonemes.
    """
    vowels = list(_CYRILLIC_VOWELS.finditer(word := word.translate(_LOOKALIKES)))
    # Beside an acute accent, a grave one is a secondary stress.
    levels = {"": 0, _ACUTE: 1, _GRAVE: 2 if _ACUTE in word else 1}
    wanted, places = [levels[vowel[2]] for vowel in vowels], _nuclei(phonemes)
    if not any(wanted) or family(language) == "bg":
        return phonemes
    if len(places) != len(vowels):
        return None
    symbols = [phonemes[place][0] for place in places]
    if family(language) == "ru" and wanted != [phonemes[place][1] for place in places]:
        symbols = _russian_vowels(word, vowels, language) or symbols
    changed = dict(zip(places, zip(symbols, wanted, strict=True), strict=True))
    return [changed.get(place, phoneme) for place, phoneme in enumerate(phonemes)]


def _russian_vowels(word: str, vowels: Sequence[re.Match[str]], language: str) -> list[str] | None:
    """Return the symbols of a Russian word's vowels, reduced to suit its marked stress.

    "ё" always takes the stress, so putting it for the marked vowel shows what the others become.
    """

    def vowels_of(spelling: str) -> list[str]:
        phonemes = word_phonemes(spelling, language)
        return [phonemes[place][0] for place in _nuclei(phonemes)]

    symbols = vowels_of(_CYRILLIC_VOWELS.sub(lambda vowel: "ё" if vowel[2] else vowel[1], word))
    if len(symbols) != len(vowels):
        return None
    for index, vowel in enumerate(vowels):
        if vowel[2]:  # as in a word of one syllable, which has no choice of stress
            onset = re.split(rf"(?i){_VOWEL}|\W", word[: vowel.start()])[-1]
            symbols[index] = vowels_of(f"{onset}{vowel[1]}п")[-1]
    return symbols
