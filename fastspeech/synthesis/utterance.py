"""A sentence that has been read and pronounced, and the model's inputs for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.model.interface import NO_BREAK, Controls, Sentence, Speaker
from fastspeech.text import Phone, Style, Word
from fastspeech.text.phones import NO_WORD


@dataclass(frozen=True)
class Utterance:
    """One sentence's words and phones, with who says them and how."""

    words: Sequence[Word]
    phones: Sequence[Phone]
    tokens: np.ndarray  # [phones, 3]
    labels: np.ndarray  # [phones]
    speaker: Speaker
    options: SynthesisOptions
    notices: Sequence[str] = ()  # from reading it
    gain: float = 0.0  # decibels that bring the speaker to an audiobook's loudness
    ceiling: float | None = None  # an audiobook's highest peak

    def sentence(self) -> Sentence:
        """Return the input of `predict`."""
        rates = [style.rate for style in self._styles]
        return Sentence(
            self.tokens,
            np.array([phone.word != NO_WORD for phone in self.phones], np.int64),
            self.speaker,
            np.array([self.options.pace], np.float64),
            None if set(rates) == {1} else np.array(rates, np.float64),
            np.array([self.words[-1].ends_paragraph], np.float64),
            self.labels,
            np.array([self.options.temperature], np.float32),
            np.array([self.options.seed], np.int64),
        )

    def controls(self, frame_seconds: float) -> Controls:
        """Return the input of `render`: the options, with the markup's styles and breaks on top."""
        options, styles, energy = self.options, self._styles, self.options.energy + self.gain
        silences = [self.words[0].silence_before] + [
            self._silence_after(self.words[before.word]) if phone.word == NO_WORD else None
            for before, phone in pairwise(self.phones)
        ]
        breaks = [NO_BREAK if s is None else round(s / frame_seconds) for s in silences]
        return Controls(
            np.array([options.pitch + style.pitch for style in styles], np.float32),
            np.array([options.pitch_range * style.pitch_range for style in styles], np.float32),
            np.array([energy + style.energy for style in styles], np.float32),
            np.array(breaks, np.int64),
        )

    def _silence_after(self, word: Word) -> float | None:
        if word.layout_pause is None:
            return word.silence_after
        return word.layout_pause / self.options.pace

    @cached_property
    def _styles(self) -> list[Style]:
        """Each phone's style. A pause has its previous word's, less a rate that ends there."""
        rates = [word.style.rate for word in self.words]
        styles, word = [], 0
        for index, phone in enumerate(self.phones):
            word = max(word, phone.word)
            style = self.words[word].style
            if phone.word == NO_WORD:
                around = rates[word : word + 2] if 0 < index < len(self.phones) - 1 else rates
                style = style if len(set(around)) == 1 else replace(style, rate=1.0)
            styles.append(style)
        return styles
