"""Recordings in and out, and the features measured on them. NumPy only: no torch."""

from fastspeech.audio.features.mel import MelSettings, energy, log_mel, magnitudes, mel_filterbank
from fastspeech.audio.io import Recording, Segment, read_recording, write_wav
