"""The choice between native kernels and their references."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType

import torch

from fastspeech.config.common import KERNELS
from fastspeech.errors import KernelError
from fastspeech.ops import native, reference, selfcheck, torch_fallback
from fastspeech.ops.native.build import Build
from fastspeech.ops.tracing import constant_when_compiled

log = logging.getLogger(__name__)

_GPU_FALLBACK_NOTICE = (
    "Using torch's own dropout and cuDNN's GRU on {}. The native kernels would halve a step's "
    "memory traffic, run its GRUs in one launch, and let torch.compile take it."
)
_REFERENCE_NOTICE = "Using the slower PyTorch references on {}."

_mode = "auto"
_choice_lock = threading.RLock()  # so that threads which start together check the kernels once


@contextmanager
def use_kernels(mode: str) -> Iterator[None]:
    """Select the kernels for every thread, within this block.

    `native` raises `KernelError` if they cannot load, `auto` then falls back with a warning, and
    `reference` runs plain PyTorch.
    """
    global _mode
    if mode not in KERNELS:
        raise ValueError(f"kernels must be one of {KERNELS}, not {mode!r}.")
    outer, _mode = _mode, mode
    try:
        yield
    finally:
        _mode = outer


def kernels_for(x: torch.Tensor) -> ModuleType:
    """Return the module that implements the ops for `x`: native, reference or torch_fallback."""
    if _is_native(_mode, x.device):
        return native
    return reference if x.is_cpu or _mode == "reference" else torch_fallback


def active_kernels(device: torch.device) -> str:
    """Return "native" or "reference" for a device, after building and checking the kernels."""
    with_index = torch.empty(0, device=device).device
    return "native" if _is_native(_mode, with_index) else "reference"


def build_in_background(device: torch.device) -> None:
    """Start building the native kernels in a thread, unless the references are selected.

    Their first use waits for the build, and raises any error.
    """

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
        notice = _GPU_FALLBACK_NOTICE if device.type == "cuda" else _REFERENCE_NOTICE
        log.warning(f"{error}\n{notice.format(device)}")
        return False
    return True


@cache
def _load(device: torch.device) -> None:
    """Build and load the kernels, and raise `KernelError` if any differs from its reference."""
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
