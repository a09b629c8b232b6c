"""Calling the C interface of `csrc/`."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from fastspeech.errors import KernelError
from fastspeech.ops.native.build import Build

Argument = Tensor | int | float | None

TYPE_CODES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3}
_UNSUPPORTED_TYPE = -1


@cache
def load(device: torch.device) -> ctypes.CDLL:
    """Load a device's library of kernels, after building it if need be."""
    try:
        return ctypes.CDLL(str(Build.of(device).path()))
    except OSError as error:
        raise KernelError(
            f"The native kernels did not load: {error}. Remove that file, or set FASTSPEECH_CACHE."
        ) from error


def _c_value(value: Argument) -> Any:
    if isinstance(value, Tensor):
        return ctypes.c_void_p(value.data_ptr())
    if isinstance(value, float):
        return ctypes.c_double(value)
    return None if value is None else ctypes.c_int64(value)


def run(device: torch.device, name: str, arguments: Sequence[Argument]) -> int:
    """Call `fs_<name>` and return its status. A GPU launch that fails raises `KernelError`.

    On a GPU the kernel runs on the current stream.
    """
    library = load(device)
    function, values = getattr(library, f"fs_{name}"), [_c_value(value) for value in arguments]
    if device.type == "cpu":
        return function(*values)
    with torch.cuda.device(device):
        status = function(*values, ctypes.c_void_p(torch.cuda.current_stream(device).cuda_stream))
    if status > 0:
        library.fs_error_text.restype = ctypes.c_char_p
        raise KernelError(
            f"The {name} kernel did not launch on {device}: "
            f"{library.fs_error_text(ctypes.c_int64(status)).decode()}. "
            "Build it with a CUDA toolkit that fits this GPU and its driver, named in CUDA_HOME."
        )
    return status


def call(name: str, dtype: torch.dtype, *arguments: Argument) -> None:
    """Run a kernel. The caller has checked every shape and type, with `require`."""
    tensors = [value for value in arguments if isinstance(value, Tensor)]
    device = tensors[0].device
    for tensor in tensors:
        if tensor.device != device:
            raise ValueError(f"Tensors must be on one device, not {device} and {tensor.device}.")
        if not tensor.is_contiguous():
            raise ValueError(f"The {name} kernel takes contiguous tensors.")
    if run(device, name, [TYPE_CODES.get(dtype, -1), *arguments]) == _UNSUPPORTED_TYPE:
        raise TypeError(f"The {name} kernel does not take {dtype}.")


def require(name: str, tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """Return `tensor` as contiguous, or raise `ValueError` if its shape or dtype is wrong."""
    if tensor.shape != shape or tensor.dtype != dtype:
        raise ValueError(
            f"{name} must be {tuple(shape)} of {dtype}, "
            f"not {tuple(tensor.shape)} of {tensor.dtype}."
        )
    return tensor.contiguous()


def optional(
    name: str, tensor: Tensor | None, shape: tuple[int, ...], dtype: torch.dtype
) -> Tensor | None:
    """Apply `require` to an argument that may be `None`, which a kernel gets as a null pointer."""
    return None if tensor is None else require(name, tensor, shape, dtype)
