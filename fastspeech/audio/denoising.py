"""Lowering a recording's steady noise, by Wiener filtering."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.features.mel import MelSettings
from fastspeech.audio.fourier import overlap_add, rfft
from fastspeech.audio.smoothing import smooth

_QUIET_SHARE = 0.1  # of the frames, which are taken to hold only the noise
_OVERESTIMATE = 1.5  # since the quietest frames lie below the noise's mean
_SMOOTHING = np.full(5, 1 / 5, np.float32)  # of bins and frames, or single bins would warble


def reduce_noise(audio: np.ndarray, decibels: float, settings: MelSettings) -> np.ndarray:
    """Return `audio` with its steady noise lowered by up to `decibels`."""
    size, hop = settings.fft_size, settings.hop
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    frames = sliding_window_view(np.pad(audio, size, "reflect"), size)[::hop]
    spectra = rfft(frames * window)
    power = np.square(np.abs(spectra))
    # The first term notices a faint, wide sound, and the second a narrow one, such as a hummed m.
    level = np.log(power + 1e-20).mean(axis=1) + np.log(power.mean(axis=1) + 1e-20)
    noise = power[level <= np.quantile(level, _QUIET_SHARE)].mean(axis=0)
    steady = smooth(smooth(power, _SMOOTHING, axis=0), _SMOOTHING, axis=1)
    gain = np.sqrt((1 - _OVERESTIMATE * noise / (steady + 1e-20)).clip(10 ** (-decibels / 10)))
    frames = np.fft.irfft(spectra * gain) * window * (hop / np.square(window).sum())
    return overlap_add(frames, hop)[size : size + len(audio)].astype(np.float32)
