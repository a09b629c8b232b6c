"""The model's inputs. Clips lie end to end, with one separator row after each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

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
        packing = Packing.of([len(clip) for clip in codes], shape=shape)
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
        """`durations` is `[phone rows]`, on the host."""
        clips = [clip.numpy() for clip in phones.unpack(durations)]
        packing = Packing.of([int(clip.sum()) for clip in clips], shape=shape)
        repeats = np.concatenate([part for clip in clips for part in (clip, [1])])
        repeats[-1] += packing.rows - repeats.sum()  # the last separator takes in the filler
        phone = np.arange(len(repeats)).repeat(repeats)
        offset = np.arange(len(phone)) - (repeats.cumsum() - repeats)[phone]
        return cls(packing, *map(torch.from_numpy, (phone, offset, repeats[phone])))


@dataclass(frozen=True)
class Example:
    """One clip with its targets."""

    codes: Tensor  # [phones, 3]
    speaker: int
    durations: Tensor  # [phones]
    prosody: Tensor  # [phones, 2] pitch and energy, normalised for the speaker
    mel: Tensor  # [frames, bands]


@dataclass(frozen=True)
class Batch(Record):
    phones: Phones
    frames: Frames
    durations: Tensor  # [phone rows]
    prosody: Tensor  # [phone rows, 2]
    mel: Tensor  # [frame rows, bands], in fp16 if the examples are
    counts: Tensor | None = None  # [3] frames, phones and phones with a frame, in its whole step

    @classmethod
    def of(cls, examples: Sequence[Example], shape: BatchShape | None = None) -> "Batch":
        frame_shape, phone_shape = shape or (None, None)
        phones = Phones.of([e.codes for e in examples], [e.speaker for e in examples], phone_shape)
        durations = phones.packing.pack([e.durations for e in examples])
        frames = Frames.of(durations, phones.packing, frame_shape)
        if frames.packing.sizes != tuple(len(e.mel) for e in examples):
            raise ValueError("A clip's durations do not add up to its frames.")
        prosody = phones.packing.pack([e.prosody for e in examples])
        return cls(
            phones, frames, durations, prosody, frames.packing.pack([e.mel for e in examples])
        )

    @property
    def real_frames(self) -> int:
        return sum(self.frames.packing.sizes)
