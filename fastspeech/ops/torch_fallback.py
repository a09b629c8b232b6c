"""The ops for a GPU whose native kernels cannot load: torch's own dropout, and cuDNN's GRU.

The reference's masks, which match ours bit for bit, would move more memory than the rest of a step.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.ops import reference
from fastspeech.ops.reference import bmm, gate_, gru, masked_bias_relu  # noqa: F401


def dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return functional.dropout(x, p)


def dropout_(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return functional.dropout(x, p, inplace=True)


def relu_dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return functional.dropout(x.relu(), p)


def dropout_add(x: Tensor, residual: Tensor, p: float, seed: Tensor) -> Tensor:
    return residual + functional.dropout(x, p)


def add_norm(
    residual: Tensor,
    x: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    p: float,
    seed: Tensor,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    total = residual if x is None else dropout_add(x, residual, p, seed)
    return total, reference.layer_norm(total, weight, bias, eps, dtype)


def direct_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor,
    slope: float = 1.0,
    p: float = 0.0,
    seed: Tensor | None = None,
) -> Tensor:
    return functional.dropout(reference.direct_conv(x, weight, bias, mask, slope), p)
