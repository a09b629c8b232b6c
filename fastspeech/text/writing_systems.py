"""The characters that make up a language's words, and the words that it can pronounce."""

import re
import unicodedata
from functools import lru_cache

from fastspeech.common.languages import family
from fastspeech.text.g2p import diacritics, espeak
from fastspeech.text.languages import CHARACTERS

_SPOKEN_SIGNS = "#%&+=@/°§×÷½¼¾‰"
_SILENT_SIGNS = "`´^~|<>"
_MAX_PHONEMES_PER_LETTER = 12  # more is a description, such as German for "Chinese letter"
_JOINERS = "\u200c\u200d"  # within words, in Persian and the scripts of India

# These match the output of `character_classes`.
_WORD = re.compile(r"s|a[am]*(?:'a[am]*)*")
_HYPHENATED_WORD = re.compile(r"s|a[am]*(?:['-]a[am]*)*")  # French says "a-t-il" as one


def _is_latin(character: str) -> bool:
    return character.isascii() or unicodedata.name(character, "").startswith("LATIN")


def _character_class(character: str, language: str) -> str:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    english = family(language) == "en"
    if category[0] == "M" or character in _JOINERS:
        return " " if english or "VARIATION" in name else "m"  # selectors belong to emoji
    if category[0] == "L":
        if english and not _is_latin(character):
            return " "
        return "s" if name.startswith("CJK") else "a"  # Chinese has no spaces between its words
    if language != CHARACTERS and (category == "Sc" or character in _SPOKEN_SIGNS):
        return "s"
    return character if character in "'-" else " "


def character_classes(text: str, language: str) -> str:
    """Replace each character with its class, for `word_pattern` to match.

    "a" is a letter, "m" a mark on a letter, and "s" a word by itself. Apostrophes and hyphens stay,
    and anything else is a space.
    """
    return text.translate({ord(c): _character_class(c, language) for c in set(text)})


def word_pattern(language: str) -> re.Pattern[str]:
    """Return the pattern that matches one word in the output of `character_classes`."""
    return _WORD if language == CHARACTERS or family(language) == "en" else _HYPHENATED_WORD


def is_silent(character: str) -> bool:
    """Return whether this is punctuation, spacing or formatting, which nobody expects to hear."""
    category = unicodedata.category(character)
    silent = category[0] in "PZ" or category in ("Cc", "Cf") or character in _SILENT_SIGNS
    return silent and character not in _SPOKEN_SIGNS


@lru_cache(maxsize=4096)
def can_say(word: str, language: str) -> bool:
    """Return whether eSpeak NG pronounces the word, rather than skip it or describe its letters."""
    if language == CHARACTERS or (word.isascii() and word.isalpha() and family(language) == "en"):
        return True
    word = diacritics.respell(word, language)
    phonemes = sum(map(len, espeak.pronounce(word, language)))
    if not phonemes or all(_is_latin(c) for c in word if c.isalpha()):
        return phonemes > 0
    described = phonemes > _MAX_PHONEMES_PER_LETTER * len(word)
    return not (described or espeak.falls_back_to_english(word, language))
