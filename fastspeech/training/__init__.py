"""From a corpus to a voice: FastSpeech as a task for the engine."""

from fastspeech.engine import Outcome
from fastspeech.engine.worker_thread import is_writing
from fastspeech.training.run import train

__all__ = ["train"]
