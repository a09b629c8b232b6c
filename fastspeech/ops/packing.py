"""Where each clip lies in a `[rows, channels]` tensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastspeech.ops.arithmetic import without_autocast
from fastspeech.ops.record import Record
from fastspeech.ops.spans import Spans


class Shape(NamedTuple):
    """Sizes that stay the same from one batch to the next."""

    rows: int
    clips: int
    longest: int


class Rows(NamedTuple):
    """All that a convolution needs of a packing."""

    mask: Tensor  # [rows] false on separators


def _segment_offsets(starts: np.ndarray, lengths: np.ndarray, gap: int, shape: Shape) -> Tensor:
    """Return attention's segments: each clip, each separator, and the filler in even pieces.

    Their number is fixed, and cuDNN before 9.25 takes no empty one. So the filler goes on past the
    rows, by one for each segment, and no piece is then longer than `longest + 1`.
    """
    segments = 2 * shape.clips + -(-shape.rows // shape.longest)
    bounds = np.unique([starts, starts + lengths, starts + lengths + gap])
    pieces, filler = segments + 1 - len(bounds), shape.rows + segments - bounds[-1]
    cuts = bounds[-1] + np.arange(1, pieces + 1) * filler // pieces
    return torch.from_numpy(np.concatenate([bounds, cuts]).astype(np.int32))


@dataclass(frozen=True)
class Packing(Record):
    """Clips end to end, each followed by `gap` separator rows that belong to no clip.

    With a fixed shape, empty clips and filler rows come last. Filler is treated as separators are.
    """

    sizes: tuple[int, ...]  # of the real clips, on the host; code for a fixed shape never reads it
    gap: int
    longest: int
    starts: Tensor  # [clips]
    lengths: Tensor  # [clips]
    clip: Tensor  # [rows] each row's clip; a separator has the clip before it
    position: Tensor  # [rows] within that clip
    mask: Tensor  # [rows] false on separators
    offsets: Tensor | None = None  # [segments + 1] of attention, in a fixed shape alone

    @classmethod
    def of(cls, sizes: Sequence[int], gap: int = 1, shape: Shape | None = None) -> "Packing":
        """Lay out clips of these lengths, in `shape` if one is given."""
        if not sizes or min(sizes) < 1:
            raise ValueError("A packing needs at least one clip, and a row in every clip.")
        needed = Shape(sum(sizes) + gap * len(sizes), len(sizes), max(sizes))
        rows, clips, longest = shape or needed
        if needed.rows > rows or needed.clips > clips or needed.longest > longest:
            raise ValueError(f"These clips need {needed}, which does not fit in {shape}.")
        real = len(sizes)
        starts, lengths, spans = np.zeros((3, clips), np.int64)
        lengths[:real] = sizes
        spans[:real] = lengths[:real] + gap
        starts[1:real] = spans[: real - 1].cumsum()
        spans[real - 1] += rows - needed.rows
        clip, position = np.arange(clips).repeat(spans), np.arange(rows) - starts.repeat(spans)
        arrays = starts.copy(), lengths.copy(), clip, position, position < lengths.repeat(spans)
        offsets = _segment_offsets(starts[:real], lengths[:real], gap, shape) if shape else None
        return cls(tuple(sizes), gap, longest, *map(torch.from_numpy, arrays), offsets=offsets)  # type: ignore[misc]

    @property
    def rows(self) -> int:
        return self.mask.shape[0]

    @property
    def spans(self) -> Spans:
        return Spans(self.starts, self.lengths, self.longest)

    def gather(self, rows: Tensor, shape: Shape | None = None) -> "Packing":
        """Return the packing of `x[rows]`, where `rows` repeats or drops rows in their order."""
        taken = rows.numpy()
        clips = self.clip.numpy()[taken][self.mask.numpy()[taken]]
        return Packing.of(np.bincount(clips, minlength=len(self.sizes)).tolist(), self.gap, shape)

    def _row_counts(self) -> list[int]:
        """Count the rows of each clip and of its separator. The last takes in the filler."""
        counts = [size for length in self.sizes for size in (length, self.gap)]
        return [*counts[:-1], self.rows - sum(counts[:-1])]

    def pack(self, clips: Sequence[Tensor]) -> Tensor:
        """Join a `[length, ...]` tensor for each clip into `[rows, ...]`, with zero separators."""
        gaps = self._row_counts()[1::2]
        zeros = clips[0].new_zeros((gaps[-1], *clips[0].shape[1:]))
        separators = [zeros[: self.gap]] * (len(gaps) - 1) + [zeros]
        pairs = zip(clips, separators, strict=True)
        with without_autocast(zeros):  # under which `cat` refuses the other half type
            return torch.cat([part for pair in pairs for part in pair])

    def pack_arrays(self, clips: Sequence[np.ndarray]) -> Tensor:
        """Pack NumPy arrays. A row may stand for several of an array's, as a frame for samples."""
        each = len(clips[0]) // self.sizes[0]
        packed = np.zeros((self.rows * each, *clips[0].shape[1:]), clips[0].dtype)
        for clip, size, start in zip(clips, self.sizes, self.starts.tolist(), strict=False):
            packed[start * each : (start + size) * each] = clip
        return torch.from_numpy(packed)

    def split(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Return views of the first clip, its separator, the second clip, and so on."""
        return rows.split(self._row_counts())

    def unpack(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Return a view of each clip's rows."""
        return self.split(rows)[::2]
