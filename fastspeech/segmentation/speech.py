"""Telling speech from silence, noise and music, to name the cause when nothing matches."""

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from fastspeech.segmentation.tape import RATE, decibels

_WINDOW = 2 * RATE
_LEAST_RANGE_DB = 12.0  # speech has 17 even in loud noise
_LEAST_CHANGE = 0.8  # of the outline in one step: speech has 1.3 or more, noise 0.5 and a note 0
_STEP = 5  # frames, over which the spectrum of a noise evens out
_DEPTH = 5.0  # of the outline below its peak, in log-mel units


def speech_seconds(mel: np.ndarray) -> float:
    """Speech rises and falls within a second or two, and its spectrum never holds still."""
    level = uniform_filter1d(decibels(mel), _STEP)
    smooth = uniform_filter1d(mel, _STEP, axis=0)
    smooth = np.maximum(smooth, smooth.max(axis=1, keepdims=True) - _DEPTH)
    outline = scipy.fft.dct(smooth, norm="ortho")[:, 1:5]
    frames = 0
    for window in np.array_split(np.arange(len(mel)), max(len(mel) // _WINDOW, 1)):
        low, high = np.percentile(level[window], [5, 95])
        own, loud = outline[window], level[window] >= (low + high) / 2
        changes = np.linalg.norm(own[_STEP:] - own[:-_STEP], axis=1)[loud[_STEP:] & loud[:-_STEP]]
        if high - low > _LEAST_RANGE_DB and len(changes) and np.median(changes) > _LEAST_CHANGE:
            frames += len(window)
    return frames / RATE
