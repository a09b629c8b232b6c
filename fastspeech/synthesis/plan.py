"""Each phone's duration, pitch and energy, for a program to edit before they are spoken."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from fastspeech.errors import ConfigError
from fastspeech.model.interface import MAX_DURATION
from fastspeech.synthesis.silences import RenderedSentence
from fastspeech.synthesis.synthesiser import PredictedSentence
from fastspeech.text.markup.ssml.attribute_values import MAX_BREAK_SECONDS
from fastspeech.text.phones import NO_WORD

_PITCH_LIMITS_HZ = (30, 1400)  # what the renderer can make
_ENERGY_LIMITS_DB = (-200, 20)
_SILENT_DB = -120


@dataclass(slots=True)
class PlannedPhone:
    """A sound, or a pause. A pause has no `pitch` or `energy`."""

    text: str
    duration: float  # seconds
    pitch: float | None  # hertz; a voiceless sound has that of the melody as it passes
    energy: float | None  # the RMS level, in decibels of full scale


@dataclass(frozen=True)
class PlannedWord:
    """A word as it is spoken, and its sounds."""

    text: str
    phones: tuple[PlannedPhone, ...]


class _PlannedSentence(NamedTuple):
    predicted: PredictedSentence
    phones: tuple[PlannedPhone, ...]
    unedited: tuple[PlannedPhone, ...]


@dataclass(frozen=True)
class Plan:
    """A text's predicted prosody. Change the numbers of its phones, and call `Voice.render`."""

    words: tuple[PlannedWord, ...]
    phones: tuple[PlannedPhone, ...]  # those of the words, and the pauses between them
    _sentences: tuple[_PlannedSentence, ...] = field(repr=False, compare=False)
    _voice: str = field(repr=False)  # its voice's fingerprint

    @property
    def seconds(self) -> float:
        return sum(phone.duration for phone in self.phones)


def make_plan(sentences: Iterable[tuple[PredictedSentence, RenderedSentence]], voice: str) -> Plan:
    """Return the plan that holds these predictions, with figures measured on their renderings."""
    planned, words = [], []
    for predicted, rendered in sentences:
        phones, utterance = _measure(predicted, rendered), predicted.utterance
        of_word = [list[PlannedPhone]() for _ in utterance.words]
        for phone, planned_phone in zip(utterance.phones, phones, strict=True):
            if phone.word != NO_WORD:
                of_word[phone.word].append(planned_phone)
        for word, sounds in zip(utterance.words, of_word, strict=True):
            words.append(PlannedWord(word.text, tuple(sounds)))
        planned.append(_PlannedSentence(predicted, phones, tuple(map(replace, phones))))
    every = tuple(phone for sentence in planned for phone in sentence.phones)
    return Plan(tuple(words), every, tuple(planned), voice)


def _measure(predicted: PredictedSentence, rendered: RenderedSentence) -> tuple[PlannedPhone, ...]:
    settings, lengths = rendered.speech.settings, rendered.rendering.lengths
    samples = np.split(rendered.speech.audio, lengths.cumsum()[:-1] * settings.hop)
    pitches = np.split(rendered.rendering.pitch, lengths.cumsum())
    whole_lengths, phones = (lengths + rendered.left_out).tolist(), []
    for index, phone in enumerate(predicted.utterance.phones):
        seconds = whole_lengths[index] * settings.frame_seconds
        phones.append(PlannedPhone(phone.text, seconds, None, None))
        if phone.word != NO_WORD:
            hertz = 2 ** (pitches[index].mean() / 12)
            decibels = 10 * math.log10(np.square(samples[index]).mean() + 1e-20)
            phones[-1].pitch = float(np.clip(hertz, *_PITCH_LIMITS_HZ))
            phones[-1].energy = max(decibels, _SILENT_DB)
    return tuple(phones)


def edited_sentences(plan: Plan, voice: str, frame_seconds: float) -> list[PredictedSentence]:
    """Return the plan's own predictions with its edits applied. Nothing is predicted again."""
    if not isinstance(plan, Plan) or plan._voice != voice:
        raise ConfigError("render needs a plan that this voice made. Call voice.plan(text).")
    return [_edited(sentence, frame_seconds) for sentence in plan._sentences]


def _edited(sentence: _PlannedSentence, frame_seconds: float) -> PredictedSentence:
    utterance, prediction, controls = sentence.predicted
    durations, breaks = prediction.durations.copy(), controls.breaks.copy()
    pitch, energy = controls.pitch.copy(), controls.energy.copy()
    owed = 0.0  # the rounding of one phone's frames is made up for in the next
    for index, (now, was) in enumerate(zip(sentence.phones, sentence.unedited, strict=True)):
        if now == was:
            owed = 0.0
            continue
        if now.text != was.text:
            raise ConfigError(f"A plan's {was.text!r} must stay. Change it with SSML's phoneme.")
        if was.pitch is None or was.energy is None:
            if now.pitch is not None or now.energy is not None:
                raise ConfigError("A pause has no pitch or energy. Change only its duration.")
            lengths, fewest, longest = breaks, 0, MAX_BREAK_SECONDS
        else:
            pitch[index] += 12 * math.log2(_checked(now, "pitch", *_PITCH_LIMITS_HZ) / was.pitch)
            energy[index] += _checked(now, "energy", *_ENERGY_LIMITS_DB) - was.energy
            lengths, fewest, longest = durations, 1, math.floor(MAX_DURATION * frame_seconds)
        if now.duration != was.duration:
            wanted = _checked(now, "duration", 0, max(longest, was.duration)) / frame_seconds + owed
            lengths[index] = frames = max(round(wanted), fewest)
            owed = wanted - frames
    controls = controls._replace(pitch=pitch, energy=energy, breaks=breaks)
    return PredictedSentence(utterance, prediction._replace(durations=durations), controls)


def _checked(phone: PlannedPhone, name: str, minimum: float, maximum: float) -> float:
    value = getattr(phone, name)
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        raise ConfigError(
            f"The {name} of {phone.text!r} must be from {minimum:g} to {maximum:g}, not {value!r}."
        )
    return float(value)
