"""The model's inputs. Clips lie end to end, with one separator row after each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastspeech.common.arrays import Array, Axis
from fastspeech.ops import Packing, Shape
from fastspeech.ops.record import Record


class BatchShape(NamedTuple):
    frames: Shape
    phones: Shape


@dataclass(frozen=True)
class Phones(Record):
    packing: Packing
    codes: Tensor  # [phone rows, 3] from SymbolTable.encode
    speakers: Tensor  # [clips]

    @classmethod
    def of(
        cls, codes: Sequence[Tensor], speakers: Sequence[int], shape: Shape | None = None
    ) -> "Phones":
        packing = Packing.of([clip.shape[0] for clip in codes], shape=shape)
        empty_clips = [0] * (len(packing.starts) - len(speakers))
        return cls(packing, packing.pack(codes), torch.tensor([*speakers, *empty_clips]))


@dataclass(frozen=True)
class Frames(Record):
    """The length regulator's plan: which phone each frame repeats."""

    packing: Packing
    phone: Tensor  # [frame rows] a phone row; a separator has a separator
    offset: Tensor  # [frame rows] frames since that phone began
    duration: Tensor  # [frame rows] of that phone

    @classmethod
    def of(cls, durations: Tensor, phones: Packing, shape: Shape | None = None) -> "Frames":
        """`durations` is `[phone rows]`. It and `phones` must be on the host."""
        real, keep = len(phones.sizes), phones.mask.numpy()
        starts, repeats = phones.starts.numpy()[:real], np.where(keep, durations.numpy(), 0)
        packing = Packing.of(np.add.reduceat(repeats, starts).tolist(), shape=shape)
        separators = starts + phones.sizes
        repeats[separators] = 1
        repeats[separators[-1]] += packing.rows - repeats.sum()  # the last takes in the filler
        phone = np.arange(len(repeats)).repeat(repeats)
        offset = np.arange(len(phone)) - (repeats.cumsum() - repeats)[phone]
        return cls(packing, *map(torch.from_numpy, (phone, offset, repeats[phone])))


_AXES: dict[str, Axis] = {
    "codes": "phone",
    "durations": "phone",
    "prosody": "phone",
    "mel": "frame",
}


@dataclass(frozen=True)
class Example:
    """One clip with its targets."""

    codes: Tensor  # [phones, 3]
    speaker: int
    durations: Tensor  # [phones]
    prosody: Tensor  # [phones, 2] pitch and energy, normalised for the speaker
    mel: Tensor  # [frames, bands]
    extras: Mapping[str, Array[Tensor]] = field(default_factory=dict)  # any further features

    def arrays(self) -> dict[str, Array[Tensor]]:
        """Every feature, by name."""
        own = {name: Array(axis, getattr(self, name)) for name, axis in _AXES.items()}
        return own | dict(self.extras)

    def select(self, phones: np.ndarray) -> "Example":
        """These phones in this order, each with its frames and samples."""
        durations = self.durations.numpy()
        moves = durations.cumsum()[phones] - durations[phones].cumsum()  # of each phone's frames
        moves = moves.repeat(durations[phones])
        rows = {"phone": phones, "frame": np.arange(len(moves)) + moves}
        chosen = {}
        for name, array in self.arrays().items():
            index = torch.from_numpy(rows["phone" if array.axis == "phone" else "frame"])
            chosen[name] = Array(array.axis, _from_rows(array.axis, self._rows(array)[index]))
        own = {name: chosen.pop(name).values for name in _AXES}
        return Example(speaker=self.speaker, extras=chosen, **own)

    def _rows(self, array: Array[Tensor]) -> Tensor:
        """A row for each phone or for each frame. A frame's samples make one row."""
        by_sample = array.axis == "sample"
        return array.values.unflatten(0, (len(self.mel), -1)) if by_sample else array.values


def _from_rows(axis: Axis, rows: Tensor) -> Tensor:
    return rows.flatten(0, 1) if axis == "sample" else rows


@dataclass(frozen=True)
class Batch(Record):
    phones: Phones
    frames: Frames
    durations: Tensor  # [phone rows]
    prosody: Tensor  # [phone rows, 2]
    mel: Tensor  # [frame rows, bands], in fp16 if the examples are
    counts: Tensor | None = None  # [3] frames, phones and phones with a frame, in its whole step
    # By name, packed as the rest: [phone rows, ...], [frame rows, ...] or [frame rows * hop, ...]
    extras: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, examples: Sequence[Example], shape: BatchShape | None = None) -> "Batch":
        frame_shape, phone_shape = shape or (None, None)
        phones = Phones.of([e.codes for e in examples], [e.speaker for e in examples], phone_shape)
        durations = phones.packing.pack([e.durations for e in examples])
        frames = Frames.of(durations, phones.packing, frame_shape)
        if frames.packing.sizes != tuple(e.mel.shape[0] for e in examples):
            raise ValueError("A clip's durations do not add up to its frames.")
        if any(e.extras.keys() != examples[0].extras.keys() for e in examples):
            raise ValueError("The clips of a batch must all have the same features.")
        arrays, packed = [e.arrays() for e in examples], {}
        for name in [name for name in arrays[0] if name not in ("codes", "durations")]:
            axis = arrays[0][name].axis
            rows = [e._rows(own[name]) for e, own in zip(examples, arrays, strict=True)]
            packing = phones.packing if axis == "phone" else frames.packing
            packed[name] = _from_rows(axis, packing.pack(rows))
        return cls(
            phones, frames, durations, packed.pop("prosody"), packed.pop("mel"), None, packed
        )

    @property
    def real_frames(self) -> int:
        return sum(self.frames.packing.sizes)
