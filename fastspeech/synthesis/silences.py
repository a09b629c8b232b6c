"""Breaks, which are rendered short, and get their whole silence as a sentence is played."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.audio.features.mel import SILENT_MEL
from fastspeech.model.interface import Controls, Rendering
from fastspeech.synthesis.speech import Speech
from fastspeech.text import Timing

_PART_SECONDS = 5.0
_LONG_BREAK_SECONDS = 10.0
_RENDERED_FRAMES = 16  # of a break: enough for an analysis window
_FADE = np.linspace(0, 1, 64, dtype=np.float32)  # out of a break


def shorten_breaks(controls: Controls) -> Controls:
    """Return the controls with each break cut to what a backend need render."""
    return controls._replace(breaks=controls.breaks.clip(max=_RENDERED_FRAMES))


def mute_breaks(rendering: Rendering, controls: Controls, hop: int) -> Rendering:
    """Make each break true silence, since a vocoder carries the words into it."""
    if not (controls.breaks > 0).any():
        return rendering
    gate = np.ones(rendering.lengths.sum() * hop + 2 * len(_FADE), np.float32)
    mel, ends = rendering.mel.copy(), rendering.lengths.cumsum()
    for index in np.flatnonzero(controls.breaks > 0):
        start, stop = ends[index] - rendering.lengths[index], ends[index]
        mel[start:stop] = SILENT_MEL
        notch = np.concatenate([_FADE[::-1], np.zeros((stop - start) * hop, np.float32), _FADE])
        gate[start * hop :][: len(notch)] *= notch
    audio = rendering.audio * gate[len(_FADE) :][: len(mel) * hop]
    return rendering._replace(audio=audio, mel=mel)


class RenderedSentence(NamedTuple):
    """A sentence's speech, with only a few frames of each break."""

    speech: Speech
    rendering: Rendering
    breaks: np.ndarray  # [phones] as they were asked for

    @property
    def left_out(self) -> np.ndarray:
        """The `[phones]` frames that were not rendered."""
        return (self.breaks - _RENDERED_FRAMES).clip(min=0)

    def parts(self, start: int = 0, stop: int | None = None) -> Iterator[Speech]:
        """Yield the speech between two rendered frames: in several parts if it has a long break."""
        lengths, settings = self.rendering.lengths, self.speech.settings
        if not start and stop is None and not self.left_out.any():
            yield self.speech
            return
        stop = int(lengths.sum()) if stop is None else stop
        middles, held = lengths.cumsum() - (lengths + 1) // 2, []
        for index in np.flatnonzero(self.left_out * (start < middles) * (middles < stop)):
            held.append(_excerpt(self.speech, start, start := int(middles[index])))
            silence = silent_parts(int(self.left_out[index]), settings)
            if self.breaks[index] * settings.frame_seconds <= _LONG_BREAK_SECONDS:
                held += silence
            else:
                yield Speech.join(held)
                yield from silence
                held = []
        yield Speech.join([*held, _excerpt(self.speech, start, stop)])


def silent_parts(frames: int, settings: MelSettings) -> Iterator[Speech]:
    """Yield `frames` of silence, in parts of bounded length."""
    part_frames = round(_PART_SECONDS / settings.frame_seconds)
    for first in range(0, frames, part_frames):
        count = min(part_frames, frames - first)
        audio = np.zeros(count * settings.hop, np.float32)
        mel = np.broadcast_to(np.float32(SILENT_MEL), (settings.bands, count))
        yield Speech(audio, mel, settings, "", [], [])


def _excerpt(speech: Speech, first: int, stop: int) -> Speech:
    """Return the speech between two frames, neither of which lies in a word."""
    settings = speech.settings
    start, end = first * settings.frame_seconds, stop * settings.frame_seconds

    def within(tier: list[Timing]) -> list[Timing]:
        return [timing for timing in tier if start <= timing.start < end]

    places = [0]  # of each word in `spoken`, where its pause and a space follow it
    for word in speech.words[:-1]:
        places.append(speech.spoken.index(" ", places[-1] + len(word.text)) + 1)
    places.append(len(speech.spoken))
    ends = [word.end for word in speech.words]
    opening, closing = (places[bisect_right(ends, time)] for time in (start, end))
    return replace(
        speech,
        audio=speech.audio[first * settings.hop : stop * settings.hop],
        mel=speech.mel[:, first:stop],
        spoken=speech.spoken[opening:closing].rstrip(),
        words=within(speech.words),
        phones=within(speech.phones),
        written=within(speech.written),
        chapters=within(speech.chapters),
    ).later_by(-start)
