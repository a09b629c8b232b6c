"""A hook on every call of torch, which tracks the tensors that are on the device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tools.simulated_cuda import rules
from tools.simulated_cuda.arithmetic import compute
from tools.simulated_cuda.memory import GPU, names_gpu, on_gpu, place_of, placed

_ATTRIBUTES = {
    "device": GPU,
    "is_cuda": True,
    "is_cpu": False,
    "get_device": GPU.index,
    "record_stream": None,
}
_MOVES = {"to", "cuda", "cpu", "type_as"}
_COPIES = {"copy_", "_foreach_copy_"}
_FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
# These may have tensors from both sides. Their result is where their first argument is.
_CROSSING = {"expand_as", "view_as", "reshape_as", "tensor_split", "__getitem__", *_COPIES}
_UNCHECKED = {"device", "_parse_to", "_has_compatible_shallow_copy_type", "backward", "__set__"}


class SimulatedCuda(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = func.__name__, dict(kwargs or {})
        if name in _UNCHECKED:
            return func(*args, **kwargs)
        if name == "__get__":
            name = getattr(func.__self__, "__name__", name)  # type: ignore[attr-defined]
        if name in _ATTRIBUTES and on_gpu(args):
            return _ATTRIBUTES[name]
        if name in _MOVES:
            return _move(name, *args, **kwargs)
        if name == "pin_memory":
            if on_gpu(args):
                raise RuntimeError("cannot pin a CUDA tensor, only dense CPU tensors.")
            return placed(args[0].clone(), "pinned")

        gpu = _gives_gpu_tensor(name, args, kwargs)
        if (generator := kwargs.get("generator")) and names_gpu(generator.device) != gpu:
            raise RuntimeError(
                f"Expected a '{'cuda' if gpu else 'cpu'}' device type for generator."
            )
        if names_gpu(kwargs.get("device")):
            kwargs["device"] = "cpu"
        if name in _FROM_DATA and isinstance(args[-1], Tensor) and on_gpu(args[-1]) != gpu:
            args = (*args[:-1], args[-1].clone())  # or the two sides would share a storage
        if gpu:
            return placed(compute(name, func, args, kwargs), "gpu")
        return func(*args, **kwargs)


def _gives_gpu_tensor(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Check a call, and return whether its result is on the device."""
    if kwargs.get("device") is not None:
        gpu = names_gpu(kwargs["device"])
        if gpu and name in _FROM_DATA and not on_gpu(args):
            rules.wait_for_device(f"torch.{name}")
        return gpu
    if not on_gpu((args, kwargs)):
        return False
    if name == "copy_":
        _note_transfer(args[1], on_gpu(args[0]), kwargs.get("non_blocking", False))
    elif name not in _CROSSING or name == "__getitem__":
        rules.check(name, args, kwargs)
    return on_gpu(args[0]) if name in _CROSSING else True


def _note_transfer(source: Any, to_gpu: bool, non_blocking: bool) -> None:
    """Note a wait for any copy between host and device, unless it is async from pinned memory."""
    if isinstance(source, Tensor) and on_gpu(source) != to_gpu:
        asynchronous = non_blocking and place_of(source) == "pinned"
        if not asynchronous:
            rules.wait_for_device("A copy between the host and the device")


def _move(name: str, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
    device: Any
    if name in ("cuda", "cpu"):
        device, dtype, non_blocking = name, None, kwargs.get("non_blocking", False)
    else:
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        device = GPU if on_gpu(args) else device
    gpu = on_gpu(tensor) if device is None else names_gpu(device)
    _note_transfer(tensor, gpu, non_blocking)
    layout = kwargs.get("memory_format", torch.preserve_format)
    copy = copy or gpu != on_gpu(tensor)
    moved = tensor.to("cpu" if gpu else device, dtype, copy=copy, memory_format=layout)
    return placed(moved, "gpu") if gpu else moved
