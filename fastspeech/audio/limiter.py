"""A look-ahead limiter. Its memory is finite, so audio in parts gets the gain of the whole."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.io import CEILING

LOOKAHEAD_HOPS = 4  # over which the gain falls before a peak
_RELEASE_HOPS = 12  # over which it comes back; far longer than a voice's period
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
    needed = np.pad(
        CEILING / np.abs(hops).max(axis=1).clip(min=CEILING),
        (_RELEASE_HOPS, LOOKAHEAD_HOPS),
        constant_values=1,
    )
    around = sliding_window_view(needed, len(_WEIGHTS))
    gains = (around + (1 - around) * (1 - _WEIGHTS)).min(axis=1, keepdims=True)  # at each boundary
    ramp = np.arange(hop, dtype=np.float32) / hop
    limited = hops * (gains[:-1] + (gains[1:] - gains[:-1]) * ramp)
    return limited.clip(-CEILING, CEILING).ravel()  # against rounding
