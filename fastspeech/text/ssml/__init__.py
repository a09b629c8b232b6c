"""Speech Synthesis Markup Language."""

from fastspeech.text.ssml.parser import is_ssml, read_document

__all__ = ["is_ssml", "read_document"]
