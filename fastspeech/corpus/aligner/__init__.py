"""The built-in aligner: hidden Markov models of phones, which adapt to the corpus."""

from fastspeech.corpus.aligner.aligner import Aligner, Alignment, Utterance
from fastspeech.corpus.aligner.graph import min_frames

__all__ = ["Aligner", "Alignment", "Utterance", "min_frames"]
