"""The rows of each clip, and reordering packed rows by time step for a recurrence."""

from typing import NamedTuple

import torch
from torch import Tensor


class Spans(NamedTuple):
    """The first row and the length of each clip in a packed tensor."""

    starts: Tensor  # [clips]
    lengths: Tensor  # [clips]
    longest: int  # on the host, so that reading it never waits

    @classmethod
    def equal(cls, clips: int, length: int, device: torch.device) -> "Spans":
        """Return the spans of clips of one length, with no separators."""
        starts = torch.arange(clips, device=device) * length
        return cls(starts, torch.full_like(starts, length), length)

    def checked(self, rows: int) -> "Spans":
        """Return contiguous spans for a kernel, or raise `ValueError` if they are invalid.

        On a GPU the kernel checks the values itself, which saves a synchronisation.
        """
        starts, lengths = self.starts, self.lengths
        if {(x.shape, x.dtype) for x in (starts, lengths)} != {((starts.numel(),), torch.int64)}:
            raise ValueError("starts and lengths must be [clips] of torch.int64.")
        on_host = zip(starts.tolist(), lengths.tolist(), strict=True) if starts.is_cpu else ()
        for start, length in on_host:
            if not (0 <= start <= start + length <= rows and length <= self.longest):
                raise ValueError(f"A clip lies outside the {rows} rows, or exceeds {self.longest}.")
        return Spans(starts.contiguous(), lengths.contiguous(), self.longest)

    def cells(self, rows: int, directions: int) -> Tensor:
        """Return `[longest, directions, clips]` indices into a flat `[rows + 1, directions]`.

        Odd directions run backwards. Steps past the end of a clip point to the extra row.
        """
        steps = torch.arange(self.longest, device=self.starts.device)[:, None]
        offsets = torch.stack(torch.broadcast_tensors(steps, self.lengths - 1 - steps), dim=1)
        row = torch.where((steps < self.lengths)[:, None], self.starts + offsets, rows)
        direction = torch.arange(directions, device=row.device)[:, None]
        return row[:, direction[:, 0] % 2] * directions + direction


def by_step(by_row: Tensor, cells: Tensor) -> Tensor:
    """Gather `[rows, directions, width]` to zero-padded `[longest, directions, clips, width]`."""
    return torch.cat([by_row, by_row.new_zeros((1, *by_row.shape[1:]))]).flatten(0, 1)[cells]


def by_row(by_step: Tensor, cells: Tensor, rows: int) -> Tensor:
    """Undo `by_step`. Rows outside every clip are zero."""
    directions, width = cells.shape[1], by_step.shape[3]
    flat = by_step.new_zeros(((rows + 1) * directions, width)).index_put_((cells,), by_step)
    return flat.unflatten(0, (rows + 1, directions))[:rows]
