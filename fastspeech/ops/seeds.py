"""Seeds for dropout, which can all be drawn before a training pass.

A compiler may reorder random operators, and the masks would then not be those of the eager step.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_POOL_SIZE = 1024  # any further dropouts of a pass draw their own seeds


class _SeedPool:
    def __init__(self) -> None:
        self.seeds: Tensor | None = None
        self.used = 0


_pool = _SeedPool()


def _random(count: int, device: torch.device) -> Tensor:
    return torch.randint(2**63 - 1, (count,), device=device)


@contextmanager
def seed_pool(device: torch.device) -> Iterator[None]:
    """Draw a pool of seeds with one `randint`, for the dropouts within this block."""
    outer = _pool.seeds, _pool.used
    _pool.seeds, _pool.used = _random(_POOL_SIZE, device), 0
    try:
        yield
    finally:
        _pool.seeds, _pool.used = outer


def next_seed(device: torch.device) -> Tensor:
    """Return the pool's next seed as a `[1]` tensor, or a fresh seed if the pool has none."""
    seeds, used = _pool.seeds, _pool.used
    if seeds is None or seeds.device != device or used == _POOL_SIZE:
        return _random(1, device)
    _pool.used = used + 1
    return seeds[used : used + 1]
