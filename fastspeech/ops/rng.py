"""Dropout's mask in plain PyTorch, bit for bit the one in `csrc/dropout.h`."""

import math

import torch
from torch import Tensor

_WORD = 0xFFFFFFFF
_RANDOM_RANGE = 65_536


def threshold_and_scale(p: float) -> tuple[int, float]:
    """Return the 16-bit threshold and the scale that implement a dropout probability.

    An element whose random number is below the threshold is dropped. The scale preserves the mean.
    """
    threshold = round(p * _RANDOM_RANGE)
    kept = _RANDOM_RANGE - threshold
    return threshold, _RANDOM_RANGE / kept if kept > 0 else 0.0


def philox(seed: Tensor, counters: Tensor) -> Tensor:
    """Apply Philox4x32-10 to `[blocks]` int64 counters, giving `[blocks, 4]` words of 32 bits."""
    a, b = counters & _WORD, counters >> 32
    c = d = torch.zeros_like(counters)
    key0, key1 = seed & _WORD, (seed >> 32) & _WORD
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57  # int64 wraps, which leaves the same bits
        a, c = ((second >> 32) ^ b ^ key0) & _WORD, ((first >> 32) ^ d ^ key1) & _WORD
        b, d = second, first
        key0, key1 = key0 + 0x9E3779B9, key1 + 0xBB67AE85
    return torch.stack([a, b & _WORD, c, d & _WORD], dim=1)


def dropout_mask(shape: torch.Size, threshold: int, seed: Tensor) -> Tensor:
    """Return a boolean tensor of `shape` that is true where dropout keeps an element."""
    size = math.prod(shape)
    words = philox(seed, torch.arange((size + 7) // 8, device=seed.device))
    mask = torch.stack([(words & 0xFFFF) >= threshold, (words >> 16) >= threshold], dim=2)
    return mask.flatten()[:size].view(shape)
