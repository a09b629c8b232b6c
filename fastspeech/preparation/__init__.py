"""Turning recordings into aligned features in the cache."""

from fastspeech.preparation.features import clip_audio
from fastspeech.preparation.pipeline import prepare
