"""Vocoders, which turn frames into audio: Griffin-Lim, HiFi-GAN and the source-filter renderer."""

from fastspeech.vocoders.griffin_lim import GriffinLim
