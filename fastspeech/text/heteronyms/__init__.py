"""English words with two pronunciations, read as their sentence asks."""

from fastspeech.text.heteronyms.choice import respellings

__all__ = ["respellings"]
