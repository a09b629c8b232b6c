"""Choosing the device to compute on, and setting up the host's memory for it."""

import ctypes
import platform

import torch

from fastspeech.errors import ConfigError

# Parameters of mallopt, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def choose_device(name: str) -> torch.device:
    """Return the device that `name` selects. `auto` is the GPU if there is one, else the CPU."""
    gpus = torch.cuda.device_count()
    if name == "auto":
        return torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")
    choices = ["cpu", "cuda", *(f"cuda:{index}" for index in range(gpus))] if gpus else ["cpu"]
    if name not in choices:
        raise ConfigError(
            f"device={name} is not available. Choose from: auto, {', '.join(choices)}."
        )
    return torch.device(name)


def keep_freed_memory() -> None:
    """Make glibc reuse large freed blocks, for the rest of this process.

    By default glibc returns each block to the system, and every step pays to have its pages zeroed
    again. Other C libraries reuse them already.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
