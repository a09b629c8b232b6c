"""Turning recordings into aligned features in the cache."""

from fastspeech.preparation.features import clip_audio
from fastspeech.preparation.pipeline import prepare

__all__ = ["clip_audio", "prepare"]
