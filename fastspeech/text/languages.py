"""The values of `data.language`."""

import unicodedata

from fastspeech.text import espeak

CHARACTERS = "characters"  # letters stand for sounds, in a language that eSpeak NG lacks


def check_language(language: str) -> None:
    """Raise `TextError` unless this is one of eSpeak NG's language codes, or `characters`."""
    if language != CHARACTERS:
        espeak.voice_file(language)


def family(language: str) -> str:
    """`pt` for `pt-br`."""
    return language.lower().replace("_", "-").partition("-")[0]


def letters(word: str) -> list[str]:
    """A word's symbols in the language `characters`: its letters and marks, in lower case."""
    return [c for c in word.lower() if unicodedata.category(c) != "Cf"]
