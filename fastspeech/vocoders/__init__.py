"""From a log-mel spectrogram to audio."""

from fastspeech.vocoders.griffin_lim import GriffinLim
from fastspeech.vocoders.hifigan import HifiGan, HifiGanShape
from fastspeech.vocoders.loading import GRIFFIN_LIM, Vocoder, load_vocoder

__all__ = ["GRIFFIN_LIM", "GriffinLim", "HifiGan", "HifiGanShape", "Vocoder", "load_vocoder"]
