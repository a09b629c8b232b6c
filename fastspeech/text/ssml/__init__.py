"""Speech Synthesis Markup Language."""

from fastspeech.text.ssml.parser import read_document

__all__ = ["read_document"]
