"""A packing that a tracer can follow, for exporting a model."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from fastspeech.ops.packing import Packing, Shape
from fastspeech.ops.tracing import is_exporting


class OneClip(Packing):
    """A single clip in all of the rows, with no separator.

    Its length is never made a Python number, so a trace holds for every length. Layers that are
    given one run PyTorch's own operators, which ONNX has too.
    """

    @classmethod
    def over(cls, x: Tensor) -> Self:
        """Return the packing of the rows of `x`."""
        rows = x.shape[0]
        position = torch.arange(rows, device=x.device)
        clip = torch.zeros_like(position)
        return cls((rows,), 0, rows, clip[:1], position[-1:] + 1, clip, position, clip == 0)

    def gather(self, rows: Tensor, shape: Shape | None = None) -> Self:
        return self.over(rows)

    def pack(self, clips: Sequence[Tensor]) -> Tensor:
        [clip] = clips
        return clip

    def split(self, rows: Tensor) -> tuple[Tensor, ...]:
        return (rows,)


def packing_of(clips: Sequence[Tensor]) -> Packing:
    """Return the packing of these `[length, ...]` clips, or a `OneClip` during an export."""
    return OneClip.over(*clips) if is_exporting() else Packing.of([len(clip) for clip in clips])
