"""A count of a step's demands on a GPU: memory traffic, launches and arithmetic.

Each operator counts as one launch, which reads its inputs and writes its results once. There is no
credit for the GPU's cache.
"""

import math
from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.flop_counter import flop_registry

# What an H100 is assumed to sustain.
_BYTES_A_SECOND = 2.6e12
_HALF_FLOPS_A_SECOND = 565e12
_FP32_FLOPS_A_SECOND = 45e12
_SECONDS_A_LAUNCH = 2e-6  # within a CUDA graph

_ALLOCATING = {
    *("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided"),
    *("_unsafe_view", "resize_"),
}
_FILLING = {"zeros_like", "ones_like", "new_zeros", "zero_", "fill_", "copy_", "_foreach_copy_"}
_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "convolution", "convolution_backward"}


def _bytes(value: Any) -> int:
    """Return the size of the tensors in `value`, counting broadcast elements once."""
    tensors = [x for x in tree_leaves(value) if isinstance(x, Tensor)]
    sizes = [[n for n, stride in zip(x.shape, x.stride(), strict=True) if stride] for x in tensors]
    return sum(math.prod(size) * x.itemsize for size, x in zip(sizes, tensors, strict=True))


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


class Traffic(TorchDispatchMode):
    """A context manager that counts the operators that run on the `meta` device."""

    def __init__(self) -> None:
        super().__init__()
        self.moved: Counter[str] = Counter()  # bytes, by operator
        self.launches: Counter[str] = Counter()
        self.seconds = 0.0  # an estimate, for an H100

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operator.__name__.partition(".")[0], kwargs or {}
        if name == "_fused_adamw_":  # it has no meta kernel, and writes all but the gradients
            result, written = None, [args[0], args[2], args[3]]
        else:
            result = operator(*args, **kwargs)
            if name.startswith("convolution"):  # cuDNN keeps this layout, and `meta` does not
                result = tree_map_only(Tensor, _channels_last, result)
            written = args[0] if result is None else result
        if operator.is_view or name in _ALLOCATING or operator.namespace == "profiler":
            return result

        read = args[1:] if name in _FILLING else args, {**kwargs, "out": None}
        moved, multiplying = _bytes(read) + _bytes(written), 0.0
        if name in _PRODUCTS:
            flops = flop_registry[operator.overloadpacket](*args, **kwargs, out_val=result)
            wide = args[0].dtype == torch.float32
            multiplying = flops / (_FP32_FLOPS_A_SECOND if wide else _HALF_FLOPS_A_SECOND)
        self.moved[name] += moved
        self.launches[name] += 1
        self.seconds += max(moved / _BYTES_A_SECOND, multiplying) + _SECONDS_A_LAUNCH
        return result
