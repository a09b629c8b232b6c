"""The choice between native kernels and their references."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType

import torch

from fastspeech.config import KERNELS
from fastspeech.errors import KernelError
from fastspeech.ops import native, reference, selfcheck, torch_fallback
from fastspeech.ops.native.build import Build
from fastspeech.ops.tracing import constant_when_compiled

log = logging.getLogger(__name__)

_ON_A_GPU = "torch's own dropout and cuDNN's GRU"
_LACKING = (
    " The native kernels would halve a step's memory traffic, run its GRUs in one launch, and "
    "let torch.compile take it."
)

_mode = "auto"
_choice_lock = threading.RLock()  # so that threads which start together check the kernels once


@contextmanager
def use_kernels(mode: str) -> Iterator[None]:
    """Within this block, in every thread: `native` or fail, `reference`, or `auto`."""
    global _mode
    if mode not in KERNELS:
        raise ValueError(f"kernels must be one of {KERNELS}, not {mode!r}.")
    outer, _mode = _mode, mode
    try:
        yield
    finally:
        _mode = outer


def kernels_for(x: torch.Tensor) -> ModuleType:
    """`native`, `reference` or `torch_fallback`, which hold the same functions."""
    if _is_native(_mode, x.device):
        return native
    return reference if x.is_cpu or _mode == "reference" else torch_fallback


def kernels_in_force(device: torch.device) -> str:
    """Build and check the kernels now if they are wanted, and name the ones that will run."""
    with_index = torch.empty(0, device=device).device
    return "native" if _is_native(_mode, with_index) else "reference"


def build_in_background(device: torch.device) -> None:
    """Start to build the kernels, if they are wanted. Their first use waits, or gives the error."""

    def build() -> None:
        with suppress(KernelError, OSError):
            Build.of(device).path()

    if _mode != "reference" and _has_kernels(device):
        threading.Thread(target=build, name="kernels").start()


def _has_kernels(device: torch.device) -> bool:
    return device.type == "cpu" or (device.type == "cuda" and not torch.version.hip)


@constant_when_compiled
def _is_native(mode: str, device: torch.device) -> bool:
    with _choice_lock:
        return _choose(mode, device)


@cache
def _choose(mode: str, device: torch.device) -> bool:
    if mode == "reference":
        return False
    try:
        _load(device)
    except KernelError as error:
        if mode == "native":
            raise KernelError(f"{error}\nkernels=reference runs without them.") from error
        instead = _ON_A_GPU if device.type == "cuda" else "the slower PyTorch references"
        log.warning(f"{error}\nUsing {instead} on {device}." + _LACKING * (device.type == "cuda"))
        return False
    return True


@cache
def _load(device: torch.device) -> None:
    if device.type == "meta":  # the operators give their shapes, with no library
        return
    if not _has_kernels(device):
        raise KernelError(f"There are native kernels for CPUs and NVIDIA GPUs, not for {device}.")
    for result in selfcheck.compare_kernels(device, (torch.float32, torch.float16)):
        if not result.passed:
            raise KernelError(
                f"The native {result.kernel} kernel differs from its reference by "
                f"{result.error:.1e} in {result.dtype} on {device}. {selfcheck.REMEDY}"
            )
