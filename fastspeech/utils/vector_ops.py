"""Concatenating and averaging vectors of one size, such as speaker embeddings."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional


def _stack(vectors: Iterable[Tensor]) -> Tensor:
    given = list(vectors)
    if not given:
        raise ValueError("The list of vectors is empty. Give at least one.")
    shapes = list(dict.fromkeys(tuple(vector.shape) for vector in given))
    if len(shapes) > 1:
        raise ValueError(f"The vectors must have one size, not {shapes[0]} and {shapes[1]}.")
    if not shapes[0]:
        raise ValueError("These are single numbers. Give a list of vectors, not one vector.")
    return torch.stack(given)


def concat_vectors_and_pad(vectors: Iterable[Tensor], max_count: int) -> Tensor:
    """Concatenate up to `max_count` vectors, and pad the end with zeros for the missing ones.

    Each vector is `[..., size]`, and the result is `[..., max_count * size]`. Raises `ValueError`
    if there are none, too many, or their shapes differ.
    """
    stacked = _stack(vectors)
    if len(stacked) > max_count:
        raise ValueError(f"There are {len(stacked)} vectors, more than max_count={max_count}.")
    missing = (max_count - len(stacked)) * stacked.shape[-1]
    return functional.pad(stacked.movedim(0, -2).flatten(-2), (0, missing))


def average_vectors(vectors: Iterable[Tensor]) -> Tensor:
    """Return the element-wise mean of vectors of one shape, in their dtype.

    Half types are summed in fp32, and integers give float32. Raises `ValueError` if there are no
    vectors, or their shapes differ.
    """
    stacked = _stack(vectors)
    mean = stacked.mean(dim=0, dtype=torch.promote_types(stacked.dtype, torch.float32))
    return mean.to(stacked.dtype) if stacked.is_floating_point() else mean
