"""Measures of a recording's faults: steady noise, and missing high frequencies."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.features.mel import MelSettings, magnitudes

MAX_CLIPPED_SHARE = 0.001  # of a clip's samples
MAX_HUM_DB = -33.0  # dB, relative to the speech
MAX_NOISE_DB = -27.0  # likewise
MIN_BANDWIDTH_HZ = 6000.0  # hertz: 16 kHz recordings pass, and 11 kHz ones do not

_NOISE_EDGES = (100, 400, 800, 1300, 2000, 3000, 4200, 5800, 8000)  # hertz
_QUIETEST, _QUIET = 2, 15  # percent of the frames
_STEADY_DB = 4.0  # noise keeps those two percentiles this close; speech does not
_PER_UNSTEADY_DB = 3.0  # taken off the floor for each dB beyond that
_BIAS_DB = 3.0  # by which the quietest frames of steady noise lie below its mean
_PADDING_DB = 85.0  # below the speech: a frame that an editor has made silent
_EDGE_FRAMES = 4  # left out on each side of such a frame
_BAND_HZ = 250
_ABSENT_DB = 50.0  # below the strongest band: a band that the recording lacks


def noise_and_bandwidth(
    audio: np.ndarray, level: float, settings: MelSettings
) -> tuple[float, float]:
    """Return the noise floor in dB relative to the speech, and the bandwidth in hertz.

    `level` is the speech's, in dB of full scale.
    """
    # A frame's bins add up to its power, as a share of the speech's.
    power = np.square(magnitudes(audio * np.float32(10 ** (-level / 20)), settings))
    power *= 16 / (3 * settings.fft_size**2)
    hertz = np.fft.rfftfreq(settings.fft_size, 1 / settings.sample_rate)
    return _noise_floor(power, hertz), _bandwidth(power, hertz)


def _noise_floor(power: np.ndarray, hertz: np.ndarray) -> float:
    """Add up the floors of all bands. Each has its own quiet moments, so no pause is needed."""
    bands = np.add.reduceat(power, np.searchsorted(hertz, _NOISE_EDGES), axis=1)[:, :-1]
    sounding = np.pad(bands.sum(axis=1) > 10 ** (-_PADDING_DB / 10), _EDGE_FRAMES)
    recorded = sliding_window_view(sounding, 2 * _EDGE_FRAMES + 1).all(axis=1)
    decibels = 10 * np.log10(bands[recorded] if recorded.any() else bands)
    quietest, quiet = np.percentile(decibels, [_QUIETEST, _QUIET], axis=0)
    floors = quietest - _PER_UNSTEADY_DB * (quiet - quietest - _STEADY_DB).clip(0)
    return max(float(10 * np.log10((10 ** (floors / 10)).sum())) + _BIAS_DB, -_PADDING_DB)


def _bandwidth(power: np.ndarray, hertz: np.ndarray) -> float:
    """Return the top of the highest band that the recording has, in hertz."""
    starts = np.arange(0, hertz[-1] - _BAND_HZ / 2, _BAND_HZ)
    bands = np.add.reduceat(power.mean(axis=0), np.searchsorted(hertz, starts))
    present = np.flatnonzero(bands >= bands.max() * 10 ** (-_ABSENT_DB / 10))
    return float(starts[present[-1]] + _BAND_HZ)
