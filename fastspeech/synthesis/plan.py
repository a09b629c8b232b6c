"""Each phone's duration, pitch and energy, for a program to edit before they are spoken."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from fastspeech.errors import ConfigError
from fastspeech.model.acoustic import MAX_DURATION
from fastspeech.synthesis.utterance import Edit, Utterance
from fastspeech.text.markup.ssml.values import MAX_BREAK_SECONDS
from fastspeech.text.phones import NO_WORD

_HERTZ = (30, 1400)  # what the renderer can make
_DECIBELS, _SILENCE = (-200, 20), -120


@dataclass(slots=True)
class PlannedPhone:
    """A sound, or a pause. A pause has no `pitch` or `energy`."""

    text: str
    duration: float  # seconds
    pitch: float | None  # hertz; a voiceless sound has that of the tune as it passes
    energy: float | None  # the RMS level, in decibels of full scale


@dataclass(frozen=True)
class PlannedWord:
    text: str
    phones: tuple[PlannedPhone, ...]


class Measures(NamedTuple):
    """Of each phone of a sentence, as it is spoken with no edit."""

    frames: Sequence[int]
    hertz: Sequence[float]
    decibels: Sequence[float]


class _Sentence(NamedTuple):
    utterance: Utterance
    phones: tuple[PlannedPhone, ...]
    unedited: tuple[PlannedPhone, ...]


@dataclass(frozen=True)
class Plan:
    """From `Voice.plan`. Change the numbers of its phones, and give it to `Voice.render`."""

    words: tuple[PlannedWord, ...]
    phones: tuple[PlannedPhone, ...]  # those of the words, and the pauses between them
    _sentences: tuple[_Sentence, ...] = field(repr=False, compare=False)
    _voice: str = field(repr=False)

    @property
    def seconds(self) -> float:
        return sum(phone.duration for phone in self.phones)


def make_plan(
    sentences: Sequence[tuple[Utterance, Measures]], voice: str, frame_seconds: float
) -> Plan:
    planned, words = [], list[PlannedWord]()
    for utterance, measures in sentences:
        phones, of_word = [], [list[PlannedPhone]() for _ in utterance.words]
        for phone, frames, hertz, decibels in zip(utterance.phones, *measures, strict=True):
            phones.append(PlannedPhone(phone.text, frames * frame_seconds, None, None))
            if phone.word != NO_WORD:
                phones[-1].pitch = float(np.clip(hertz, *_HERTZ))
                phones[-1].energy = max(decibels, _SILENCE)
                of_word[phone.word].append(phones[-1])
        words += map(PlannedWord, (word.text for word in utterance.words), map(tuple, of_word))
        planned.append(_Sentence(utterance, tuple(phones), tuple(map(replace, phones))))
    every = tuple(phone for sentence in planned for phone in sentence.phones)
    return Plan(tuple(words), every, tuple(planned), voice)


def edited_utterances(plan: Plan, voice: str, frame_seconds: float) -> list[Utterance]:
    if not isinstance(plan, Plan) or plan._voice != voice:
        raise ConfigError("render needs a plan that this voice made. Call voice.plan(text).")
    return [
        replace(sentence.utterance, edits=dict(_edits(sentence, frame_seconds)))
        for sentence in plan._sentences
    ]


def _edits(sentence: _Sentence, frame_seconds: float) -> Iterator[tuple[int, Edit]]:
    owed = 0.0  # the rounding of one phone's frames is made up for in the next
    for index, (now, was) in enumerate(zip(sentence.phones, sentence.unedited, strict=True)):
        if now == was:
            owed = 0.0
            continue
        is_pause, frames = was.pitch is None, None
        if now.text != was.text:
            raise ConfigError(f"A plan's {was.text!r} must stay. Change it with SSML's phoneme.")
        if now.duration != was.duration:
            longest = MAX_BREAK_SECONDS if is_pause else math.floor(MAX_DURATION * frame_seconds)
            wanted = _checked(now, "duration", 0, max(longest, was.duration)) / frame_seconds + owed
            frames = max(round(wanted), int(not is_pause))
            owed = wanted - frames
        if was.pitch is None or was.energy is None:
            if now.pitch is not None or now.energy is not None:
                raise ConfigError("A pause has no pitch or energy. Change only its duration.")
            yield index, Edit(frames)
        else:
            semitones = 12 * math.log2(_checked(now, "pitch", *_HERTZ) / was.pitch)
            yield index, Edit(frames, semitones, _checked(now, "energy", *_DECIBELS) - was.energy)


def _checked(phone: PlannedPhone, name: str, least: float, most: float) -> float:
    value = getattr(phone, name)
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise ConfigError(
            f"The {name} of {phone.text!r} must be from {least:g} to {most:g}, not {value!r}."
        )
    return float(value)
