"""Training examples, and batches in which clips lie end to end with a separator row after each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastspeech.common.arrays import Array
from fastspeech.model.durations import regulate_length
from fastspeech.ops import Packing, Shape
from fastspeech.ops.record import Record


class BatchShape(NamedTuple):
    """The fixed sizes of every batch, which CUDA graphs and `torch.compile` need."""

    frames: Shape
    phones: Shape


@dataclass(frozen=True)
class Frames(Record):
    """The frames of packed clips, and the phone that each repeats."""

    packing: Packing
    phone: Tensor  # [frame rows] a phone row; a separator has a separator
    offset: Tensor  # [frame rows] frames since that phone began
    duration: Tensor  # [frame rows] of that phone

    @classmethod
    def of(cls, durations: Tensor, phones: Packing, shape: Shape | None = None) -> "Frames":
        """Lay out the frames for `[phone rows]` durations. Both arguments must be on the host."""
        is_separator = phones.position == phones.lengths[phones.clip]
        repeats = torch.where(phones.mask, durations, is_separator.long())
        if shape:  # the last row takes in the filler
            repeats[-1] += (shape.rows - repeats.sum()).clamp(min=0)
        phone, offset = regulate_length(repeats)
        return cls(phones.gather(phone, shape), phone, offset, repeats[phone])

    def between(self, start: Tensor, stop: Tensor) -> "Frames":
        """Return some of the frames of a `OneClip`, as a clip of their own."""
        phone, offset, duration = (x[start:stop] for x in (self.phone, self.offset, self.duration))
        return Frames(self.packing.gather(phone), phone, offset, duration)


@dataclass(frozen=True)
class Example:
    """One clip, with what the model should predict for it. Its arrays may be read-only views."""

    tokens: np.ndarray  # [phones, 3]
    speaker: int
    durations: np.ndarray  # [phones]
    prosody: np.ndarray  # [phones, 2] pitch and energy, as standard scores for the speaker
    targets: Mapping[str, Array[np.ndarray]]  # the prepared arrays that the head learns from
    labels: np.ndarray | None = None  # [phones]
    seed: int = 0  # of the noise from which the sampler learns
    reference: np.ndarray | None = None  # a profile that stands in for its speaker's whole row
    bandwidth: float = 1.0  # the share of its spectrum, in hertz, that a head learns from

    @property
    def frames(self) -> int:
        return int(self.durations.sum())

    def select(self, phones: np.ndarray) -> "Example":
        """Return an example of these phones in this order, each with its frames and samples."""
        durations = self.durations[phones]
        moves = (self.durations.cumsum()[phones] - durations.cumsum()).repeat(durations)
        frames = np.arange(len(moves)) + moves

        def selected(axis: str, values: np.ndarray) -> np.ndarray:
            if axis == "phone":
                return values[phones]
            return values.reshape(self.frames, -1)[frames].reshape(-1, *values.shape[1:])

        targets = {name: Array(each.axis, selected(*each)) for name, each in self.targets.items()}
        return replace(
            self,
            tokens=self.tokens[phones],
            durations=durations,
            prosody=self.prosody[phones],
            targets=targets,
            labels=None if self.labels is None else self.labels[phones],
        )

    def noise(self) -> np.ndarray:
        """Return `[phones, 4]`: the sampler's noise, and the time in its flow."""
        random = np.random.default_rng(self.seed)
        noise = random.standard_normal((len(self.tokens), 4), np.float32)
        noise[:, -1] = random.random()
        return noise


class Counts(NamedTuple):
    """What the losses are averaged over."""

    frames: Tensor
    phones: Tensor
    audible_phones: Tensor  # those with a frame


@dataclass(frozen=True)
class Batch(Record):
    """Packed examples."""

    phones: Packing
    frames: Frames
    tokens: Tensor  # [phone rows, 3]
    speakers: Tensor  # [clips]
    durations: Tensor  # [phone rows]
    prosody: Tensor  # [phone rows, 2]
    targets: dict[str, Tensor]  # [phone rows, ...], [frame rows, ...] or [frame rows * hop, ...]
    labels: Tensor  # [phone rows]
    noise: Tensor  # [phone rows, 4]
    bandwidths: Tensor  # [clips]
    references: Tensor | None = None  # [clips, rows, columns] profiles, or zeros for a table's row
    step_counts: Tensor | None = None  # [3] the `Counts` of its step, if that has other batches

    @classmethod
    def of(cls, examples: Sequence[Example], shape: BatchShape | None = None) -> "Batch":
        """Collate examples, copying each value once."""
        frame_shape, phone_shape = shape or (None, None)
        phones = Packing.of([len(each.tokens) for each in examples], shape=phone_shape)

        def by_phone(value: Callable[[Example], np.ndarray]) -> Tensor:
            return phones.pack_arrays([value(each) for each in examples])

        def by_clip(value: Callable[[Example], Any], dtype: type) -> Tensor:
            values: np.ndarray = np.array([value(each) for each in examples], dtype)
            filler = np.zeros_like(values[:1]).repeat(len(phones.starts) - len(examples), axis=0)
            return torch.from_numpy(np.concatenate([values, filler]))

        durations = by_phone(lambda each: each.durations)
        frames, targets = Frames.of(durations, phones, frame_shape), {}
        for name, (axis, _) in examples[0].targets.items():
            packing = phones if axis == "phone" else frames.packing
            targets[name] = packing.pack_arrays([each.targets[name].values for each in examples])
        has_references = examples[0].reference is not None
        return cls(
            phones,
            frames,
            tokens=by_phone(lambda each: each.tokens),
            speakers=by_clip(lambda each: each.speaker, np.int64),
            durations=durations,
            prosody=by_phone(lambda each: each.prosody),
            targets=targets,
            labels=by_phone(
                lambda each: 0 * each.durations if each.labels is None else each.labels
            ),
            noise=by_phone(Example.noise),
            bandwidths=by_clip(lambda each: each.bandwidth, np.float32),
            references=by_clip(lambda each: each.reference, np.float32) if has_references else None,
        )

    @property
    def real_frames(self) -> int:
        return sum(self.frames.packing.sizes)

    @property
    def audible(self) -> Tensor:
        """The `[phone rows]` mask of the phones that have a frame."""
        return self.phones.mask & (self.durations > 0)

    def counts(self) -> Counts:
        """Return the counts of this batch's whole step."""
        if self.step_counts is not None:
            return Counts(*self.step_counts.unbind())
        return Counts(self.frames.packing.mask.sum(), self.phones.mask.sum(), self.audible.sum())
