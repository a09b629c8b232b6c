"""The calls that CUDA refuses, and those for which the host waits."""

import threading
from typing import Any

import torch
from torch import Tensor

from tools.simulated_cuda.memory import GPU, on_gpu, tensors_in

_INDEXING = {"__getitem__", "__setitem__"}
# A host tensor with no dimensions may stand in for a number, but not in these.
_TAKES_NO_HOST_SCALAR = {"cat", "stack", "index_select", "gather", "embedding", "_fused_adamw_"}
_READS_VALUES = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__format__"),
    *("equal", "allclose", "nonzero", "masked_select", "unique", "bincount"),
}


class _Waiting(threading.local):
    forbidden_by: str | None = None


waiting = _Waiting()


def wait_for_device(call: str) -> None:
    """Note that `call` makes the host wait, which is an error where that is forbidden."""
    if waiting.forbidden_by:
        raise RuntimeError(f"{call} is a synchronizing CUDA operation ({waiting.forbidden_by}).")


def check(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Raise what CUDA would, for a call that has a tensor on the device."""
    if name in ("numpy", "__array__"):
        raise TypeError(f"can't convert {GPU} device type tensor to numpy. Use Tensor.cpu() first.")
    if name in _READS_VALUES:
        wait_for_device(name)
    operands = _without_indices(args) if name in _INDEXING else (args, kwargs)
    on_host = [tensor for tensor in tensors_in(operands) if not on_gpu(tensor)]
    writes_to_host = name.endswith("_") and not name.endswith("__") and args and not on_gpu(args[0])
    if writes_to_host or any(x.dim() or name in _TAKES_NO_HOST_SCALAR for x in on_host):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {name} found {GPU} and cpu."
        )


def _without_indices(args: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """Check the indices of `x[indices] = value`, and return what must share a device."""
    target, key, *value = args
    indices = [index for index in tensors_in(key) if index.dim()]
    if not on_gpu(target):
        if on_gpu(indices):
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the tensor"
            )
        wait_for_device("A copy to the host")
        return (target, *value) if indices else ()
    if any(index.dtype == torch.bool or not on_gpu(index) for index in indices):
        wait_for_device("Indexing by a mask or from the host")
    return (target, *value) if indices else ()
