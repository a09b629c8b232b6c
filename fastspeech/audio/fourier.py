"""Fourier and cosine transforms of rows, in the rows' own precision. SciPy is too large to need."""

from typing import Any

import numpy as np


def rfft(rows: np.ndarray, size: int | None = None) -> np.ndarray:
    """As `np.fft.rfft`, which unscaled works in float64 and takes three times as long."""
    spectra = np.fft.rfft(rows, size, norm="forward")
    spectra *= size or rows.shape[-1]
    return spectra


def dct(rows: np.ndarray) -> np.ndarray:
    """Return the cosine transform of type I, unscaled."""
    return idct(rows) * (2 * rows.shape[-1] - 2)


def idct(rows: np.ndarray) -> np.ndarray:
    """Invert `dct`."""
    return np.fft.irfft(rows)[..., : rows.shape[-1]]


def overlap_add(frames: Any, hop: int, xp: Any = np) -> Any:
    """Add up `[frames, size]` that start a hop apart. `xp` is their library: NumPy or torch."""
    parts = frames.reshape(len(frames), -1, hop)
    total = xp.zeros_like(xp.concatenate([parts[:, 0], parts[0, 1:]]))
    for shift in range(parts.shape[1]):
        total[shift : shift + len(frames)] += parts[:, shift]
    return total.reshape(-1)
