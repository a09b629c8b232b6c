"""Moving sums."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def smooth(values: np.ndarray, window: np.ndarray, axis: int) -> np.ndarray:
    """Weight the values about each one by a `window` of odd length. The ends are mirrored."""
    padding = [(len(window) // 2 if each == axis else 0,) * 2 for each in range(values.ndim)]
    return sliding_window_view(np.pad(values, padding, "symmetric"), len(window), axis) @ window
