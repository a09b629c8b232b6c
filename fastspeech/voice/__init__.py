"""The voice file: all that inference needs, as arrays and JSON. Loading runs no code from it."""

from fastspeech.voice.file import SpeakerInfo, VoiceFile, VoiceInfo

__all__ = ["VoiceFile", "VoiceInfo"]
