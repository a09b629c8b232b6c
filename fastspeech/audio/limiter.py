"""A look-ahead limiter. Its memory is finite, so audio in parts gets the gain of the whole."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.io import CEILING

LOOKAHEAD_HOPS = 4  # over which the gain falls before a peak
_RELEASE_HOPS = 12  # over which it comes back; far longer than a voice's period
_OVERSAMPLING = 4
# How much of each hop's reduction a boundary takes. The two hops that meet there count in full.
_WEIGHTS = np.concatenate(
    [
        np.arange(1, _RELEASE_HOPS + 1) / _RELEASE_HOPS,
        np.arange(LOOKAHEAD_HOPS, 0, -1) / LOOKAHEAD_HOPS,
    ]
).astype(np.float32)


def limit_peaks(audio: np.ndarray, hop: int) -> np.ndarray:
    """Turn down only the surroundings of each peak over `CEILING`. With none, return `audio`.

    Its length is a multiple of `hop`. All but the last `LOOKAHEAD_HOPS` of the result stay the
    same whatever audio follows.
    """
    if max(audio.max(initial=0), -audio.min(initial=0)) <= np.float32(CEILING):
        return audio
    hops = audio.reshape(-1, hop)
    return _turn_down(hops, np.abs(hops).max(axis=1), CEILING)


def limit_true_peaks(audio: np.ndarray, hop: int, ceiling: float) -> np.ndarray:
    """As `limit_peaks`, but also for peaks between samples, which a codec or resampler reveals."""
    import soxr

    hops = audio.reshape(-1, hop)
    between = soxr.resample(audio, 1, _OVERSAMPLING).reshape(len(hops), -1)
    peaks = np.maximum(np.abs(hops).max(axis=1), np.abs(between).max(axis=1))
    return _turn_down(hops, peaks, ceiling) if peaks.max() > ceiling else audio


def _turn_down(hops: np.ndarray, peaks: np.ndarray, ceiling: float) -> np.ndarray:
    hop = hops.shape[1]
    needed = np.pad(
        ceiling / peaks.clip(min=ceiling),
        (_RELEASE_HOPS, LOOKAHEAD_HOPS),
        constant_values=1,
    )
    around = sliding_window_view(needed, len(_WEIGHTS))
    gains = (around + (1 - around) * (1 - _WEIGHTS)).min(axis=1, keepdims=True)  # at each boundary
    ramp = np.arange(hop, dtype=np.float32) / hop
    limited = hops * (gains[:-1] + (gains[1:] - gains[:-1]) * ramp)
    return limited.clip(-ceiling, ceiling).ravel()  # against rounding
