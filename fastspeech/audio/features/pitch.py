"""Pitch on the mel spectrogram's frames: peaks of the normalised correlation, joined by Viterbi.

The costs follow Boersma (1993) and Talkin's RAPT (1995).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.features.mel import MelSettings
from fastspeech.audio.fourier import rfft
from fastspeech.audio.hum import remove_hum

LOW_HZ, HIGH_HZ = 55.0, 700.0
_HOP = 96  # samples a frame at the tracker's own rate, which is about 8 kHz
_RUMBLE_HZ, _TILT_HZ = 50.0, 900.0  # the corners of the band that is correlated
_WINDOW_SECONDS, _WINDOW_PERIODS = 0.016, 2.0  # whichever is longer
_CANDIDATES = 6
_STRETCH = 96  # frames
_RUN_UP = 64
# Scores, in units of correlation.
_UNVOICED = 0.17  # low: a voiced frame rendered as noise is heard far more than the reverse
_QUIET_DB = 40.0  # below the loudest frame
_PER_QUIET_DB = 0.03  # added to the unvoiced score for each dB below that
_PER_OCTAVE_DOWN = 0.04  # every multiple of the period correlates too
_PER_OCTAVE_JUMPED = 0.9
_PER_SWITCH = 0.25  # between voiced and unvoiced
_USUAL_OCTAVES = 0.6  # from the clip's median
_PER_UNUSUAL_OCTAVE = 0.5


def track_pitch(audio: np.ndarray, settings: MelSettings, hum_is_out: bool = False) -> np.ndarray:
    """Return the `[frames]` pitch in hertz, 0 where a frame is unvoiced.

    Mains hum is removed first, unless `hum_is_out` says that the caller has done so.
    """
    if not hum_is_out:  # hum is more periodic than any voice
        audio, _ = remove_hum(audio, settings.sample_rate)
    frames, rate = len(audio) // settings.hop, _HOP / settings.frame_seconds
    lags = np.arange(int(rate / HIGH_HZ) - 1, int(rate / LOW_HZ) + 3)
    windows = np.maximum(_WINDOW_SECONDS * rate, _WINDOW_PERIODS * lags).astype(np.int64)
    band = _low_band(audio, settings.sample_rate, rate, frames * _HOP)
    periods, strengths = _peaks(_correlation(band, lags, windows), lags)

    octaves = np.log2(rate / periods)
    scores = strengths - _PER_OCTAVE_DOWN * (np.log2(HIGH_HZ) - octaves)
    decibels = 10 * np.log10(band.reshape(frames, _HOP).var(axis=1) + 1e-12)
    quiet = (decibels.max() - decibels - _QUIET_DB).clip(0)
    unvoiced = _UNVOICED + _PER_QUIET_DB * quiet

    found = _best_path(octaves, scores, unvoiced)
    if found.any():  # again, knowing the speaker's range: hiss and creak lie far outside it
        unusual = (np.abs(octaves - np.median(found[found > 0])) - _USUAL_OCTAVES).clip(0)
        doubt = (4 * (1 - strengths)).clip(0, 1)  # a clear period is believed wherever it lies
        found = _best_path(octaves, scores - _PER_UNUSUAL_OCTAVE * unusual * doubt, unvoiced)
    return np.where(found > 0, 2**found, 0).astype(np.float32)


def _low_band(audio: np.ndarray, source_rate: int, rate: float, samples: int) -> np.ndarray:
    """Resample to `rate`, and favour the low harmonics, which jitter and breath disturb least."""
    import soxr

    band = soxr.resample(audio - audio.mean(), source_rate, rate, "MQ")
    least = samples + 4 * _HOP
    size = min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 9, 15))  # a quick one
    hertz = np.fft.rfftfreq(size, 1 / rate)
    gain = hertz**4 / (hertz**4 + _RUMBLE_HZ**4) / np.hypot(1, (hertz / _TILT_HZ) ** 2)
    return np.fft.irfft(rfft(band, size) * gain, size)[:samples].astype(np.float32)


def _correlation(band: np.ndarray, lags: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Return the `[frames, lags]` normalised correlation between two windows a lag apart.

    The two windows lie evenly about a frame's centre.
    """
    frames, margin = len(band) // _HOP, lags[-1] + windows[-1]
    band = np.pad(band, margin)
    rows, energy = (
        sliding_window_view(each, 2 * margin)[_HOP // 2 :: _HOP][:frames]
        for each in (band, np.cumsum(np.square(band, dtype=np.float64)))
    )
    early = margin - (windows + lags) // 2
    late = early + lags
    products = [
        np.einsum("fs,fs->f", rows[:, first : first + size], rows[:, second : second + size])
        for first, second, size in zip(early, late, windows, strict=True)
    ]
    before, after = (energy[:, at + windows - 1] - energy[:, at - 1] for at in (early, late))
    return np.stack(products, axis=1) / np.sqrt(before * after + 1e-18)


def _peaks(correlation: np.ndarray, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `[frames, candidates]` periods and correlations, by parabolic interpolation."""
    before, here, after = correlation[:, :-2], correlation[:, 1:-1], correlation[:, 2:]
    is_peak = (here > before) & (here >= after)
    shift = 0.5 * (after - before) / np.where(is_peak, 2 * here - before - after, np.inf)
    strengths = np.where(is_peak, here + 0.25 * (after - before) * shift, -1)
    ranked = _PER_OCTAVE_DOWN * np.log2(lags[1:-1]) - strengths
    best = np.argpartition(ranked, _CANDIDATES, axis=1)[:, :_CANDIDATES]
    return np.take_along_axis(lags[1:-1] + shift, best, 1), np.take_along_axis(strengths, best, 1)


def _best_path(octaves: np.ndarray, scores: np.ndarray, unvoiced: np.ndarray) -> np.ndarray:
    """Return the `[frames]` octaves of the best path through the candidates, 0 where unvoiced."""
    jumps = _PER_OCTAVE_JUMPED * np.abs(octaves[1:, :, None] - octaves[:-1, None, :])
    costs = np.pad(jumps, ((0, 0), (0, 1), (0, 1)), constant_values=_PER_SWITCH)
    costs[:, -1, -1] = 0
    scores = np.column_stack([scores, unvoiced])
    # The search runs on stretches side by side. Each first runs through the end of the one before,
    # by when the best paths have merged, and its totals are those of one whole search.
    count, choices = len(scores) - 1, scores.shape[1]
    steps = np.zeros((count // _STRETCH + 1, _STRETCH, choices, choices))  # [..., to, from]
    in_order = steps.reshape(-1, choices, choices)[:count]
    in_order[:] = scores[1:, :, None] - costs
    totals = np.zeros((len(steps) - 1, 1, choices))
    for step in steps[:-1, -_RUN_UP:].swapaxes(0, 1):
        totals = (step + totals).max(axis=2)[:, None]
    totals = np.concatenate([scores[:1, None], totals])
    for step in steps.swapaxes(0, 1):
        step += totals
        totals = step.max(axis=2)[:, None]
    path = [int((in_order[-1].max(axis=1) if count else scores[0]).argmax())]
    for came_from in in_order.argmax(axis=2)[::-1].tolist():
        path.append(came_from[path[-1]])
    return np.pad(octaves, ((0, 0), (0, 1)))[np.arange(len(path)), path[::-1]]


def semitone_contour(hertz: np.ndarray) -> np.ndarray:
    """Convert `[frames]` pitch to semitones above 1 Hz, interpolated across unvoiced frames.

    The result is NaN throughout if no frame is voiced.
    """
    voiced = np.flatnonzero(hertz)
    if not len(voiced):
        return np.full(len(hertz), np.nan, dtype=np.float32)
    semitones = np.pad(12 * np.log2(hertz[voiced]), 1, mode="edge")
    steady = np.median(sliding_window_view(semitones, 3), axis=1)
    return np.interp(np.arange(len(hertz)), voiced, steady).astype(np.float32)
