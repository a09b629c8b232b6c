"""Which clips go into which step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastspeech.model.batch import BatchShape
from fastspeech.ops import Shape

# The more batches are open, the fuller they get. That pays only where empty rows are computed too.
_OPEN_BATCHES = 8
_OPEN_FIXED_BATCHES = 64
_PHONE_MARGIN = 1.01
_CLIP_MARGIN = 1.25
_SPARE_CLIPS = 4
_ROW_MULTIPLE = 8  # for tensor cores


def _rounded_up(rows: float) -> int:
    return _ROW_MULTIPLE * math.ceil(rows / _ROW_MULTIPLE)


@dataclass(frozen=True)
class FixedBudget:
    """Limits on phones and clips beside the one on frames, which give every batch one shape."""

    phones: Sequence[int]  # of each clip
    shape: BatchShape

    @classmethod
    def of(cls, lengths: Sequence[int], phones: Sequence[int], budget: int) -> "FixedBudget":
        """Make room for the phones and clips that `budget` frames of this corpus usually have."""
        budget = min(budget, sum(lengths))
        usual_clips = budget * len(lengths) / sum(lengths)
        clips = min(int(_CLIP_MARGIN * usual_clips) + _SPARE_CLIPS, len(lengths))
        phone_rows = _PHONE_MARGIN * usual_clips * (sum(phones) / len(phones) + 1)
        frame_shape = Shape(_rounded_up(budget + clips), clips, _rounded_up(max(lengths)))
        phone_rows = _rounded_up(max(phone_rows, max(phones) + 1))
        return cls(
            phones, BatchShape(frame_shape, Shape(phone_rows, clips, _rounded_up(max(phones))))
        )


def fill_batches(
    lengths: Sequence[int], order: Sequence[int], budget: int, fixed: FixedBudget | None = None
) -> list[list[int]]:
    """Put each clip in the first of the last few batches that has room for it."""
    phone_rows, max_clips, _ = fixed.shape.phones if fixed else (0, len(lengths), 0)
    recent = _OPEN_FIXED_BATCHES if fixed else _OPEN_BATCHES
    batches: list[list[int]] = []
    room: list[tuple[int, int]] = []
    for clip in order:
        frames, phones = lengths[clip], fixed.phones[clip] + 1 if fixed else 0
        for target in range(max(0, len(batches) - recent), len(batches)):
            frames_left, phones_left = room[target]
            if frames_left >= frames and phones_left >= phones and len(batches[target]) < max_clips:
                break
        else:
            target, frames_left, phones_left = len(batches), budget, phone_rows
            batches.append([])
            room.append((0, 0))
        batches[target].append(clip)
        room[target] = frames_left - frames, phones_left - phones
    return batches


def plan_epoch(
    lengths: Sequence[int], budget: int, seed: int, epoch: int, fixed: FixedBudget | None = None
) -> list[list[int]]:
    """Return an epoch's batches. This is pure, so resuming needs only a cursor."""
    order = np.random.default_rng([seed, epoch]).permutation(len(lengths))
    return fill_batches(lengths, order.tolist(), budget, fixed)
