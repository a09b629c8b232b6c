"""Compiling a loop with Numba, once for each machine."""

from collections.abc import Callable
from typing import Any

from fastspeech.common.caches import move_unwritable_caches


def compiled(fastmath: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator. Its function runs without the GIL."""
    move_unwritable_caches()  # a place for the compiled code is chosen as a function is declared
    import numba

    return numba.njit(nogil=True, cache=True, fastmath=fastmath)
