"""Dropout's seeds. Those of a training pass can be drawn together, before it.

A compiler may reorder random operators, and the masks would then not be those of the eager step.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_POOL_SIZE = 1024  # sites beyond these draw their own


class _SeedPool:
    def __init__(self) -> None:
        self.seeds: Tensor | None = None
        self.used = 0


_pool = _SeedPool()


def _random(count: int, device: torch.device) -> Tensor:
    return torch.randint(2**63 - 1, (count,), device=device)


@contextmanager
def drawn_together(device: torch.device) -> Iterator[None]:
    """One `randint`, of which each dropout within the block takes the next slice."""
    outer = _pool.seeds, _pool.used
    _pool.seeds, _pool.used = _random(_POOL_SIZE, device), 0
    try:
        yield
    finally:
        _pool.seeds, _pool.used = outer


def next_seed(device: torch.device) -> Tensor:
    """`[1]`."""
    seeds, used = _pool.seeds, _pool.used
    if seeds is None or seeds.device != device or used == _POOL_SIZE:
        return _random(1, device)
    _pool.used = used + 1
    return seeds[used : used + 1]
