"""Dropout's seeds. Those of a training pass can be drawn together, before it.

A compiler may reorder random operators, and the masks would then not be those of the eager step.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_SEEDS_A_PASS = 1024  # sites beyond these draw their own


class _Drawn:
    def __init__(self) -> None:
        self.seeds: Tensor | None = None
        self.used = 0


_drawn = _Drawn()


def _random(count: int, device: torch.device) -> Tensor:
    return torch.randint(2**63 - 1, (count,), device=device)


@contextmanager
def drawn_together(device: torch.device) -> Iterator[None]:
    """One `randint`, of which each dropout within the block takes the next slice."""
    outer = _drawn.seeds, _drawn.used
    _drawn.seeds, _drawn.used = _random(_SEEDS_A_PASS, device), 0
    try:
        yield
    finally:
        _drawn.seeds, _drawn.used = outer


def next_seed(device: torch.device) -> Tensor:
    """`[1]`."""
    seeds, used = _drawn.seeds, _drawn.used
    if seeds is None or seeds.device != device or used == _SEEDS_A_PASS:
        return _random(1, device)
    _drawn.used = used + 1
    return seeds[used : used + 1]
