"""Settings of glibc's allocator, which hold for the rest of the process."""

import ctypes
import platform

# Parameters of mallopt, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def keep_freed_memory() -> None:
    """Make glibc reuse large freed blocks.

    By default glibc returns each block to the system, and every step pays to have its pages zeroed
    again. Other C libraries reuse them already.
    """
    _set(_M_MMAP_MAX, 0)
    _set(_M_TRIM_THRESHOLD, -1)


def share_one_heap() -> None:
    """Have glibc keep one heap. With one for each thread, each would creep up to its own peak."""
    _set(_M_ARENA_MAX, 1)


def _set(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
