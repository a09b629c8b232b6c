"""What a user may change in the model's predictions, and whole frames for each phone."""

from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor


@dataclass(frozen=True)
class Controls:
    """Each is `[phone rows]`, on the host. Pitch and energy are in standard scores."""

    rate: Tensor  # multiplies the pace; only the phones where it is not 1 change their durations
    pitch: Tensor  # added
    pitch_range: Tensor  # multiplies the distance from the speaker's mean
    energy: Tensor  # added

    def apply(self, prosody: Tensor) -> Tensor:
        """`[phone rows, 2]` predicted pitch and energy, to the same."""
        scale = torch.stack([self.pitch_range, torch.ones_like(self.pitch_range)], dim=1)
        shift = torch.stack([self.pitch, self.energy], dim=1)
        return prosody * scale.to(prosody) + shift.to(prosody)


def whole_frames(wanted: Tensor, least: Tensor, pace: float, rate: Tensor | None = None) -> Tensor:
    """One clip's `[phones]` durations, from the fractions of frames that the model wants."""
    wanted = wanted.maximum(least)
    durations = _fit(wanted, least, float(wanted.sum()) / pace)
    if rate is not None:
        # Each run at one rate is fitted on its own, so that its rounding moves no other phone.
        start = 0
        for factor, phones in groupby(rate.tolist()):
            run = slice(start, start := start + len(list(phones)))
            if factor != 1:
                durations[run] = _fit(wanted[run], least[run], int(durations[run].sum()) / factor)
    return durations


def _fit(wanted: Tensor, least: Tensor, total: float) -> Tensor:
    """Scale to `total` frames. The longer phones make up for those held at their `least`."""
    held = wanted == 0
    scaled = least.to(wanted)
    while not held.all():
        scale = (total - least[held].sum().double()) / wanted[~held].sum()
        scaled = torch.where(held, least, wanted * scale)
        if not (short := scaled < least).any():
            break
        held |= short
    # Rounding each phone's end, not its length, keeps errors from adding up.
    ends = (scaled.maximum(least).cumsum(0) + 0.5).floor()
    return ends.diff(prepend=ends.new_zeros(1)).long().maximum(least)


def traceable_ends(wanted: Tensor, least: Tensor, pace: Tensor) -> Tensor:
    """`whole_frames(wanted, least, pace).cumsum(0)`, without the loop that a trace cannot follow.

    Row i supposes that phone i is the shortest one not held at its least. Every wrong supposition
    gives too large a scale.
    """
    least = least.to(wanted.dtype)
    wanted = wanted.maximum(least)
    held = (least[:, None] * wanted < wanted[:, None] * least).to(wanted.dtype)
    left = wanted.sum() / pace.to(wanted.dtype) - (held * least).sum(dim=1)
    scale = (left / ((1 - held) * wanted).sum(dim=1).clamp(min=1e-9)).min()
    return ((wanted * scale).maximum(least).cumsum(0) + 0.5).floor().long()
