"""Dropout that saves a seed in place of a mask."""

import torch
from torch import Tensor, nn

from fastspeech.ops.backend import kernels_for
from fastspeech.ops.seeds import next_seed


class ZMDropout(nn.Module):
    """Zero-memory dropout, in place. `p` is rounded to a multiple of 1/65536.

    `after_relu`, `add_to` and `add_and_norm` are fused forms. They work out of place, since the
    tensors that they read are often needed by another layer's backward pass.
    """

    def __init__(self, p: float = 0.5, inplace: bool = True) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"The dropout probability must be from 0 to 1, not {p}.")
        if not inplace:
            raise ValueError("ZMDropout works in place. Use torch.nn.Dropout for inplace=False.")
        self.p = p
        self.inplace: bool = inplace

    @property
    def _active(self) -> bool:
        return self.training and self.p > 0

    def draw(self, x: Tensor) -> tuple[float, Tensor]:
        """Return the probability (0 in eval mode) and a seed, for a kernel to apply to `x`."""
        if not x.is_floating_point():
            raise TypeError(f"Dropout takes a floating type, not {x.dtype}.")
        if not self._active:
            return 0.0, torch.zeros(1, dtype=torch.int64, device=x.device)
        return self.p, next_seed(x.device)

    def forward(self, x: Tensor) -> Tensor:
        return kernels_for(x).dropout_(x, *self.draw(x)) if self._active else x

    def out_of_place(self, x: Tensor) -> Tensor:
        """Return `dropout(x)` as a new tensor, or `x` itself if dropout is inactive."""
        return kernels_for(x).dropout(x, *self.draw(x)) if self._active else x

    def after_relu(self, x: Tensor) -> Tensor:
        """Return `dropout(relu(x))`."""
        return kernels_for(x).relu_dropout(x, *self.draw(x)) if self._active else x.relu()

    def add_to(self, residual: Tensor, x: Tensor) -> Tensor:
        """Return `residual + dropout(x)`, for two tensors of one shape."""
        if not self._active:
            return residual + x
        if x.shape != residual.shape:
            raise ValueError(f"The shapes must agree, not {residual.shape} and {x.shape}.")
        dtype = torch.promote_types(x.dtype, residual.dtype)
        return kernels_for(x).dropout_add(x.to(dtype), residual.to(dtype), *self.draw(x))

    def add_and_norm(
        self, residual: Tensor, x: Tensor | None, norm: nn.LayerNorm, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """Return `residual + dropout(x)`, and `norm` of that sum as `dtype`.

        The tensors are `[rows, width]`. `residual` and `norm` are fp32 or fp64, and `dtype` is
        their type or that of `x`.
        """
        if not self.training:  # in torch's own operators, which an export can follow
            total = residual if x is None else residual + x
            return total, norm(total).to(dtype)
        layer = norm.weight, norm.bias, norm.eps
        return kernels_for(residual).add_norm(residual, x, *layer, *self.draw(residual), dtype)

    def extra_repr(self) -> str:
        return f"p={self.p}"
