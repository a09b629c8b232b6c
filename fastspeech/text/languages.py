"""Language codes: the values of `data.language`."""

import unicodedata

from fastspeech.errors import TextError
from fastspeech.text.g2p import espeak

CHARACTERS = "characters"  # letters stand for sounds, in a language that eSpeak NG lacks


def check_language(language: str) -> None:
    """Raise `TextError` unless `language` is one that eSpeak NG speaks, or `characters`."""
    if language != CHARACTERS and not espeak.pronounce("1 a", language):
        raise TextError(
            f"eSpeak NG lists {language}, but this build has no dictionary for it. "
            f"Set data.language={CHARACTERS}."
        )


def letters(word: str) -> list[str]:
    """Return a word's symbols in the language `characters`: its lower-case letters and marks."""
    return [c for c in word.lower() if unicodedata.category(c) != "Cf"]
