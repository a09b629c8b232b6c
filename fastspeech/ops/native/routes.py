"""Who multiplies a CPU's large matrices: the kernels in `csrc/`, or torch's own libraries.

The two round differently, so the choice follows from the processor and never from a timing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from fastspeech.config import PRODUCTS
from fastspeech.ops.native.build import Build
from fastspeech.ops.tracing import constant_when_compiled

_route = "auto"


@contextmanager
def use_products(route: str) -> Iterator[None]:
    """Within this block, in every thread: `native`, `torch`, or `auto` for the faster."""
    global _route
    if route not in PRODUCTS:
        raise ValueError(f"products must be one of {PRODUCTS}, not {route!r}.")
    outer, _route = _route, route
    try:
        yield
    finally:
        _route = outer


@constant_when_compiled
def fastest_products(autocast: bool) -> str:
    """With AMX, and on Arm, torch's libraries reach matrix units that our kernels do not use."""
    level = _vector_level()
    if autocast:
        ours = level == "avx512bf16" and not torch.cpu._is_amx_tile_supported()
    else:
        ours = level != "baseline"
    return "native" if ours else "torch"


def is_native(autocast: bool) -> bool:
    return (fastest_products(autocast) if _route == "auto" else _route) == "native"


@cache
def _vector_level() -> str | None:
    return Build.of(torch.device("cpu")).vector_level
