"""The built-in aligner: hidden Markov models of phones, which adapt to the corpus."""

from fastspeech.alignment.aligner import Aligner, Alignment, TranscribedMel
from fastspeech.alignment.hmm import min_frames
