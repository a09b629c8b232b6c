"""Means over the real rows of a packed batch, and the loss on a spectrum's detail."""

from typing import NamedTuple

import torch
from torch import Tensor


class Losses(NamedTuple):
    """A part's losses. Each is a mean over real rows, or a batch's share of its step's mean."""

    total: Tensor  # the weighted sum
    terms: dict[str, Tensor]


class Spectra(NamedTuple):
    """A head's predicted spectra beside the recording's, each `[frame rows, points]`."""

    predicted: Tensor
    true: Tensor


def masked_mean(values: Tensor, mask: Tensor, count: Tensor) -> Tensor:
    """Sum the `[rows]` values where `mask` is true, and divide by `count`."""
    return torch.where(mask, values, 0).sum() / count


def detail_loss(spectra: Spectra, mask: Tensor, count: Tensor) -> Tensor:
    """Return the error of the spectra's slopes, across bands and across two frames.

    The plain error hardly minds blurred harmonics and onsets, and a listener does.
    """
    residuals = spectra.predicted - spectra.true
    across_bands = residuals.diff(dim=1).abs().mean(dim=1)
    across_time = (residuals[2:] - residuals[:-2]).abs().mean(dim=1)
    in_one_clip = mask[2:] & mask[1:-1] & mask[:-2]
    return masked_mean(across_bands, mask, count) + masked_mean(across_time, in_one_clip, count)
