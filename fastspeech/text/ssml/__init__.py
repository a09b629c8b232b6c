"""Speech Synthesis Markup Language."""

from functools import partial

from fastspeech._aliases import moved
from fastspeech.text.ssml.parser import is_ssml

__all__ = ["is_ssml"]
__getattr__ = partial(moved, __name__)
