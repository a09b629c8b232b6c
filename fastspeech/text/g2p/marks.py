"""The marks of stress and tone that a writer put on a word, and that eSpeak NG passes over."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from fastspeech.text.g2p.nearest import has_vowel
from fastspeech.text.g2p.sounds import Sound, word_sounds
from fastspeech.text.g2p.tones import TONE_MARKS
from fastspeech.text.languages import CHARACTERS, family

_ACUTE, _GRAVE = "\u0301", "\u0300"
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


def respelled(word: str, language: str) -> str:
    """For eSpeak NG, whose dictionaries do not find a Cyrillic word that has a stress mark."""
    if not _CYRILLIC.search(word):
        return word
    word = word.translate(_LOOKALIKES)
    if family(language) == "bg":  # its rules do read the grave accent
        return word.replace(_ACUTE, _GRAVE)
    return _CYRILLIC_VOWELS.sub(r"\1", word)


def as_marked(word: str, sounds: list[Sound], language: str) -> list[Sound]:
    """The word's `sounds`, with the stress and the tones that are written on it."""
    if _CYRILLIC.search(word):
        return _stressed(word, sounds, language) or sounds
    sounds = list(sounds)
    for mark in _TONE_MARK.finditer(word):
        before = sounds[: max(len(word_sounds(word[: mark.end()], language)), 1)]
        place = (_nuclei(before) or [len(before) - 1])[-1]
        sounds[place] = (sounds[place][0] + mark[0], sounds[place][1])
    return sounds


@lru_cache(maxsize=4096)
def ignores_stress(word: str, language: str) -> bool:
    """Whether an accent seems to ask for a stress that the word will not get."""
    if language == CHARACTERS or word.isascii():
        return False
    if _CYRILLIC.search(word):
        sounds = word_sounds(respelled(word, language), language)
        return _stressed(word, list(sounds), language) is None
    letters = unicodedata.normalize("NFD", word.lower())
    vowels = _LATIN_VOWELS.findall(letters)
    marked = [i for i, vowel in enumerate(vowels) if _ACUTE in vowel or _GRAVE in vowel]
    # French accents, in English loans too, choose a vowel and not a stress.
    french = family(language) == "fr" or (family(language) == "en" and re.search("[éèà]", word))
    if not marked or len(vowels) < 2 or french:
        return False
    if all(_reads(accent, language) for accent in (_ACUTE, _GRAVE) if accent in letters):
        return False
    bare = unicodedata.normalize("NFC", letters.replace(_ACUTE, "").replace(_GRAVE, ""))
    sounds = word_sounds(word.lower(), language)
    stresses = [sounds[place][1] for place in _nuclei(sounds)]
    has_it = len(stresses) == len(vowels) and any(stresses[index] == 1 for index in marked)
    return not has_it and sounds == word_sounds(bare, language)


def _reads(accent: str, language: str) -> bool:
    """Whether eSpeak NG has rules for it, as in the languages whose spelling has it."""
    words = (unicodedata.normalize("NFC", w) for w in (f"ba{accent}tata", f"batata{accent}"))
    return len({word_sounds(word, language) for word in words}) > 1


def _nuclei(sounds: Sequence[Sound]) -> list[int]:
    return [place for place, (symbol, _) in enumerate(sounds) if has_vowel(symbol)]


def _stressed(word: str, sounds: list[Sound], language: str) -> list[Sound] | None:
    """For a Cyrillic word. None where its vowel letters cannot be paired with its vowel sounds."""
    vowels = list(_CYRILLIC_VOWELS.finditer(word := word.translate(_LOOKALIKES)))
    # Beside an acute accent, a grave one is a secondary stress.
    levels = {"": 0, _ACUTE: 1, _GRAVE: 2 if _ACUTE in word else 1}
    wanted, places = [levels[vowel[2]] for vowel in vowels], _nuclei(sounds)
    if not any(wanted) or family(language) == "bg":
        return sounds
    if len(places) != len(vowels):
        return None
    symbols = [sounds[place][0] for place in places]
    if family(language) == "ru" and wanted != [sounds[place][1] for place in places]:
        symbols = _russian_vowels(word, vowels, language) or symbols
    changed = dict(zip(places, zip(symbols, wanted, strict=True), strict=True))
    return [changed.get(place, sound) for place, sound in enumerate(sounds)]


def _russian_vowels(word: str, vowels: Sequence[re.Match[str]], language: str) -> list[str] | None:
    """Their sounds follow the stress. "ё" always takes it, and so shows what the others become."""

    def vowels_of(spelling: str) -> list[str]:
        sounds = word_sounds(spelling, language)
        return [sounds[place][0] for place in _nuclei(sounds)]

    symbols = vowels_of(_CYRILLIC_VOWELS.sub(lambda vowel: "ё" if vowel[2] else vowel[1], word))
    if len(symbols) != len(vowels):
        return None
    for index, vowel in enumerate(vowels):
        if vowel[2]:  # as in a word of one syllable, which has no choice of stress
            onset = re.split(rf"(?i){_VOWEL}|\W", word[: vowel.start()])[-1]
            symbols[index] = vowels_of(f"{onset}{vowel[1]}п")[-1]
    return symbols
