"""Long breaks, which are left out of a rendered sentence and put back as it is played."""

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
_RENDERED_FRAMES = 16  # of a long break: enough for an analysis window


def shorten_breaks(controls: Controls, settings: MelSettings) -> tuple[Controls, dict[int, int]]:
    """Return the controls with each long break cut short, and the frames left out of each."""
    longest = round(_LONG_BREAK_SECONDS / settings.frame_seconds)
    left_out = {i: n - _RENDERED_FRAMES for i, n in controls.breaks.items() if n > longest}
    breaks = {**controls.breaks, **dict.fromkeys(left_out, _RENDERED_FRAMES)}
    return controls._replace(breaks=breaks), left_out


class RenderedSentence(NamedTuple):
    """A sentence's speech, with only a few frames of each long break."""

    speech: Speech
    rendering: Rendering
    left_out: dict[int, int]  # the other frames of a break, by its index among the phones

    def parts(self) -> Iterator[Speech]:
        """Yield the whole sentence: as one part, or in several if it has a long break."""
        if not self.left_out:
            yield self.speech
            return
        start, lengths = 0, self.rendering.lengths.tolist()
        for index, frames in sorted(self.left_out.items()):
            middle = sum(lengths[:index]) + lengths[index] // 2
            yield _excerpt(self.speech, start, start := middle)
            yield from _silence(frames, self.speech.settings)
        yield _excerpt(self.speech, start, sum(lengths))


def _silence(frames: int, settings: MelSettings) -> Iterator[Speech]:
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
        notices=[] if first else speech.notices,
    ).later_by(-start)
