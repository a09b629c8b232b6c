"""From a corpus to a voice."""

from fastspeech.training.loop import Outcome, train
from fastspeech.training.writer import is_writing

__all__ = ["Outcome", "is_writing", "train"]
