"""A sentence as the model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.text import Phone, Style, Word
from fastspeech.text.phones import NO_WORD


class Edit(NamedTuple):
    """Of one phone, from a plan."""

    frames: int | None  # in place of the model's
    pitch: float = 0.0  # semitones
    energy: float = 0.0  # decibels


@dataclass(frozen=True)
class Utterance:
    words: Sequence[Word]
    phones: Sequence[Phone]
    codes: Tensor  # [phones, 3]
    speakers: tuple[int, ...]  # to blend
    delivery: SynthesisOptions
    notices: Sequence[str] = ()  # from reading it
    edits: Mapping[int, Edit] = field(default_factory=dict)  # by the phone's index

    @cached_property
    def styles(self) -> list[Style]:
        """Of each phone. A pause takes after the word before it, but not a rate that ends there."""
        rates = [word.style.rate for word in self.words]
        styles, word = [], 0
        for index, phone in enumerate(self.phones):
            word = max(word, phone.word)
            style = self.words[word].style
            if phone.word == NO_WORD:
                around = rates[word : word + 2] if 0 < index < len(self.phones) - 1 else rates
                style = style if len(set(around)) == 1 else replace(style, rate=1.0)
            if edit := self.edits.get(index):
                pitch, energy = style.pitch + edit.pitch, style.energy + edit.energy
                style = replace(style, pitch=pitch, energy=energy)
            styles.append(style)
        return styles

    @property
    def least(self) -> Tensor:
        """`[phones]`: a frame for each sound, and none for a pause."""
        return torch.tensor([int(phone.word != NO_WORD) for phone in self.phones])

    @property
    def fixed(self) -> Tensor:
        """`[phones]`: the frames that an edit gives a sound, or 0 where the model decides."""
        edits = (self.edits.get(index, Edit(None)) for index in range(len(self.phones)))
        return torch.tensor([edit.frames or 0 for edit in edits]) * self.least

    def controls(self, pitch_deviation: float) -> Tensor:
        """`[phones, 4]`, in the order of the model's `Controls`.

        The model's energy is left alone: a gain on the mel meets the decibels exactly.
        """
        pitch, pitch_range = self.delivery.pitch, self.delivery.pitch_range
        rows = [
            (s.rate, (pitch + s.pitch) / pitch_deviation, pitch_range * s.pitch_range, 0.0)
            for s in self.styles
        ]
        return torch.tensor(rows, dtype=torch.float64)
