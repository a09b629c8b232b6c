"""The voice file: all that inference needs, as tensors and JSON. Loading runs no code from it."""

from fastspeech.voice.file import Speaker, VoiceFile

__all__ = ["Speaker", "VoiceFile"]
