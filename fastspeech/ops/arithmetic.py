"""The dtypes in which half-precision tensors are computed, with and without autocast."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def wide_type(dtype: torch.dtype) -> torch.dtype:
    """Return the dtype to accumulate in: fp64 for fp64, and fp32 for every other type."""
    return torch.promote_types(dtype, torch.float32)


def widen(x: Tensor) -> Tensor:
    """Cast fp16 and bf16 to fp32, and leave fp32 and fp64 as they are."""
    return x.to(wide_type(x.dtype))


def is_autocast(x: Tensor) -> bool:
    return not x.is_meta and torch.is_autocast_enabled(x.device.type)


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    return torch.autocast(x.device.type, enabled=False) if is_autocast(x) else nullcontext()


def product_type(x: Tensor, weight: Tensor) -> torch.dtype:
    """Return the dtype in which a layer with this weight multiplies `x`."""
    autocast = is_autocast(x) and x.dtype != torch.float64
    return torch.get_autocast_dtype(x.device.type) if autocast else weight.dtype


def for_product(x: Tensor) -> Tensor:
    """Cast `x` for use in a matrix product, whose result the caller passes to `rounded`.

    A tensor core multiplies halves and sums in fp32. A CPU gets the same result, many times
    faster than from its own half routines, by multiplying in fp32. Autocast makes its own choice.
    """
    return widen(x) if x.is_cpu and not is_autocast(x) else x


def rounded(product: Tensor, like: Tensor) -> Tensor:
    """Cast a matrix product back to the dtype of `like`, unless autocast chose its dtype."""
    return product if is_autocast(like) else product.to(like.dtype)
