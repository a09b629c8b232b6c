"""Recordings in and out, and the features measured on them. NumPy only: no torch."""

from fastspeech.audio.features.mel import MelSettings, energy, log_mel, magnitudes, mel_filterbank
from fastspeech.audio.io import (
    MAX_SECONDS,
    Recording,
    Segment,
    check_header,
    read_recording,
    write_wav,
)

__all__ = [
    "MAX_SECONDS",
    "MelSettings",
    "Recording",
    "Segment",
    "check_header",
    "energy",
    "log_mel",
    "magnitudes",
    "mel_filterbank",
    "read_recording",
    "write_wav",
]
