"""The backend for large matrix products on a CPU: the kernels in `csrc/`, or torch's libraries.

The two round differently, so the choice follows from the processor and never from a timing.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from fastspeech.config.common import PRODUCTS
from fastspeech.ops.native.build import Build
from fastspeech.ops.native.library import load
from fastspeech.ops.tracing import constant_when_compiled

log = logging.getLogger(__name__)

_backend = "auto"


@contextmanager
def use_matmul_backend(backend: str) -> Iterator[None]:
    """Select the backend for every thread, within this block: `native`, `torch` or `auto`."""
    global _backend
    if backend not in PRODUCTS:
        raise ValueError(f"products must be one of {PRODUCTS}, not {backend!r}.")
    outer, _backend = _backend, backend
    try:
        yield
    finally:
        _backend = outer


@constant_when_compiled
def fastest_matmul_backend(autocast: bool, loaded: bool = False) -> str:
    """Return the faster backend for this processor: "native" or "torch".

    With AMX, and on Arm, torch reaches matrix units that our kernels do not use. With `loaded`, the
    built library is inspected too, and is chosen only if it has OpenMP.
    """
    level = _vector_level()
    if autocast:
        ours = level == "avx512bf16" and not torch.cpu._is_amx_tile_supported()
    else:
        ours = level != "baseline"
    return "native" if ours and (not loaded or _links_openmp()) else "torch"


def is_native(autocast: bool) -> bool:
    chosen = fastest_matmul_backend(autocast, loaded=True) if _backend == "auto" else _backend
    return chosen == "native"


@cache
def _links_openmp() -> bool:
    if not (linked := hasattr(load(torch.device("cpu")), "omp_get_max_threads")):
        log.warning("The kernels were built without OpenMP, so products=auto is torch.")
    return linked


@cache
def _vector_level() -> str | None:
    return Build.of(torch.device("cpu")).vector_level
