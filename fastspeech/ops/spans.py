"""The rows that a recurrence runs through."""

from typing import NamedTuple

import torch
from torch import Tensor


class Spans(NamedTuple):
    starts: Tensor  # [clips]
    lengths: Tensor  # [clips]
    longest: int  # on the host, so that reading it never waits

    @classmethod
    def equal(cls, clips: int, length: int, device: torch.device) -> "Spans":
        starts = torch.arange(clips, device=device) * length
        return cls(starts, torch.full_like(starts, length), length)

    def checked(self, rows: int) -> "Spans":
        """As a kernel may read them. On a GPU the kernel checks the values, which saves a wait."""
        starts, lengths = self.starts, self.lengths
        if {(x.shape, x.dtype) for x in (starts, lengths)} != {((starts.numel(),), torch.int64)}:
            raise ValueError("starts and lengths must be [clips] of torch.int64.")
        for start, length in (
            zip(starts.tolist(), lengths.tolist(), strict=True) if starts.is_cpu else ()
        ):
            if not (0 <= start <= start + length <= rows and length <= self.longest):
                raise ValueError(f"A clip lies outside the {rows} rows, or exceeds {self.longest}.")
        return Spans(starts.contiguous(), lengths.contiguous(), self.longest)

    def cells(self, rows: int, directions: int) -> Tensor:
        """`[longest, directions, clips]` indices into `[rows + 1, directions]`, flattened.

        Odd directions run backwards. Steps after a clip's last have the extra row.
        """
        steps = torch.arange(self.longest, device=self.starts.device)[:, None]
        offsets = torch.stack(torch.broadcast_tensors(steps, self.lengths - 1 - steps), dim=1)
        row = torch.where((steps < self.lengths)[:, None], self.starts + offsets, rows)
        direction = torch.arange(directions, device=row.device)[:, None]
        return row[:, direction[:, 0] % 2] * directions + direction


def by_step(by_row: Tensor, cells: Tensor) -> Tensor:
    """`[rows, directions, width]` to `[longest, directions, clips, width]`, padded with zeros."""
    return torch.cat([by_row, by_row.new_zeros((1, *by_row.shape[1:]))]).flatten(0, 1)[cells]


def by_row(by_step: Tensor, cells: Tensor, rows: int) -> Tensor:
    """The inverse of `by_step`. Rows outside every clip are zero."""
    directions, width = cells.shape[1], by_step.shape[3]
    flat = by_step.new_zeros(((rows + 1) * directions, width)).index_put_((cells,), by_step)
    return flat.unflatten(0, (rows + 1, directions))[:rows]
