"""From written text to phones, and from phones to a model's inputs."""

from fastspeech.text.decoding import decode
from fastspeech.text.languages import CHARACTERS, check_language
from fastspeech.text.phones import PAUSES, Phone, Transcript, transcribe
from fastspeech.text.symbols import SymbolTable
from fastspeech.text.timings import Timing, timings
from fastspeech.text.words import Word, split_sentences, split_words

__all__ = [
    "CHARACTERS",
    "PAUSES",
    "Phone",
    "SymbolTable",
    "Timing",
    "Transcript",
    "Word",
    "check_language",
    "decode",
    "split_sentences",
    "split_words",
    "timings",
    "transcribe",
]
