"""How well a voice speaks. The recogniser's libraries, and the report's, are imported on use."""

from fastspeech.evaluation.background import word_error_rate
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.normalizer import words
from fastspeech.evaluation.sentences import EVERYDAY_SENTENCES, read_lines
from fastspeech.recognition.listener import Listener

__all__ = ["Listener", "word_error_rate", "words"]
