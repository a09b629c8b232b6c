"""From written text to phones, and from phones to a model's inputs."""

from fastspeech.text.decoding import decode
from fastspeech.text.document import Style
from fastspeech.text.languages import CHARACTERS, check_language
from fastspeech.text.lexicon import Lexicon
from fastspeech.text.phones import PAUSES, Phone, Transcript, transcribe
from fastspeech.text.sentences import read_sentences, warm_up
from fastspeech.text.symbols import SymbolTable
from fastspeech.text.timings import Timing, timings
from fastspeech.text.words import Word, split_sentences, split_words

__all__ = ["SymbolTable", "split_words", "transcribe"]
