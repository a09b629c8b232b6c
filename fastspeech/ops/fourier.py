"""Real Fourier transforms of rows, on pairs of real tensors, since ONNX has no complex type.

An exported graph gets two small matrix products for each, because ONNX Runtime's own DFT is slow,
above all in the older builds that Piper and sherpa-onnx ship.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.ops.tracing import is_exporting


def rfft(rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Transform `[rows, size]` to real and imaginary parts, each `[rows, size // 2 + 1]`."""
    if is_exporting():
        return _matrix_fft(size).forward(rows)
    spectra = torch.fft.rfft(rows)
    return spectra.real, spectra.imag


def irfft(real: Tensor, imaginary: Tensor, size: int) -> Tensor:
    """Invert `rfft`."""
    if is_exporting():
        return _matrix_fft(size).inverse(real, imaginary)
    return torch.fft.irfft(torch.complex(real, imaginary), size)


class _MatrixFft:
    """One step of Cooley and Tukey: sample `a * columns + b` reaches bin `d * rows + c`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rows = rows = max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
        self._columns, self._bins = size // rows, size // 2 + 1
        self._depth = math.ceil(self._bins / rows)
        c, a = np.ogrid[:rows, :rows]
        first = np.exp(-2j * np.pi * c * a / rows)
        c, d, b = np.ogrid[:rows, : self._depth, : self._columns]
        second = np.exp(-2j * np.pi * (d * rows + c) * b / size)
        # [(c, real or imaginary), a], and for each c, [(real or imaginary, d), (the same, b)]
        self._first = _floats(np.stack([first.real, first.imag], axis=1).reshape(-1, rows))
        self._second = _floats(np.block([[second.real, -second.imag], [second.imag, second.real]]))
        self._mirrored = _floats(np.array([1, *[2] * (self._bins - 2), 1]) / size)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        x = self._first @ rows.T.reshape(self._rows, -1)
        x = self._second @ x.reshape(self._rows, 2 * self._columns, -1)
        x = x.reshape(self._rows, 2, self._depth, -1).permute(1, 2, 0, 3)
        x = x.reshape(2, self._depth * self._rows, -1)[:, : self._bins]
        return x[0].T, x[1].T

    def inverse(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """Take the same steps transposed, counting each inner bin for its mirror image too."""
        x = torch.stack([(part * self._mirrored).T for part in (real, imaginary)])
        x = functional.pad(x, (0, 0, 0, self._depth * self._rows - self._bins))
        x = x.reshape(2, self._depth, self._rows, -1).permute(2, 0, 1, 3)
        x = self._second.transpose(1, 2) @ x.reshape(self._rows, 2 * self._depth, -1)
        x = self._first.T @ x.reshape(2 * self._rows, -1)
        return x.reshape(self._size, -1).T


_matrix_fft = cache(_MatrixFft)


def _floats(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
