"""A GPU's arithmetic: CUDA's autocast, and half-precision products that are summed in fp32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from tools.simulated_cuda.memory import tensors_in

_HALVES = (torch.float16, torch.bfloat16)
_PRODUCTS = {
    *("mm", "bmm", "mv", "matmul", "__matmul__", "addmm", "baddbmm", "linear", "einsum"),
    *("conv1d", "conv_transpose1d", "scaled_dot_product_attention"),
}
# CUDA's autocast runs products in a half type, and the rest of what it lists in fp32.
_AUTOCAST = {
    name.removeprefix("aten::").partition(".")[0]
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA")
}


def compute(
    name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call `function` in the types that a GPU would."""
    autocast = torch.is_autocast_enabled("cuda")
    if name in _PRODUCTS and "out" not in kwargs:
        if autocast:
            half = torch.get_autocast_dtype("cuda")
            args, kwargs = _cast((args, kwargs), (torch.float32, *_HALVES), half)
        types = {x.dtype for x in tensors_in((args, kwargs)) if x.is_floating_point()}
        if len(types) == 1 and (dtype := types.pop()) in _HALVES:
            args, kwargs = _cast((args, kwargs), _HALVES, torch.float32)
            return function(*args, **kwargs).to(dtype)
    elif autocast and name in _AUTOCAST and "out" not in kwargs:
        args, kwargs = _cast((args, kwargs), _HALVES, torch.float32)
    return function(*args, **kwargs)


def _cast(value: Any, old: tuple[torch.dtype, ...], new: torch.dtype) -> Any:
    return tree_map_only(Tensor, lambda x: x.to(new) if x.dtype in old else x, value)
