"""The values of `data.language`."""

from fastspeech.text import espeak

CHARACTERS = "characters"  # letters stand for sounds, in a language that eSpeak NG lacks


def check_language(language: str) -> None:
    """Raise `TextError` unless this is one of eSpeak NG's language codes, or `characters`."""
    if language != CHARACTERS:
        espeak.voice_file(language)
