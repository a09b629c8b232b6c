"""From predicted durations to frames: rounding, the length regulator, and added silence.

Every function is traceable: no loop or branch depends on a tensor's values or length.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fastspeech.model.interface import NO_BREAK, Sentence

# Silence before and after a sentence. Training clips are cut too close to teach it, and without it
# sentences run together and a listener misses the first sound.
_MARGIN_SECONDS = 0.15
_PARAGRAPH_SECONDS = 0.5  # added to the margin
_MIN_COMMA_SECONDS = 0.15  # readers skip many commas, and a voice learns that from them
_HALF = 0.5 + 1e-9  # so that an end on half a frame rounds up, whatever the rounding of its sum

Silence = Callable[[Tensor, Tensor], Tensor]  # silences `[frames, channels]` where a mask is true


def round_durations(
    predicted: Tensor, min_durations: Tensor, pace: Tensor, rate: Tensor | None = None
) -> Tensor:
    """Scale one sentence's `[phones]` durations by its pace, and round them to whole frames.

    Each run of phones at another `rate` is then fitted alone, so that it moves no other phone.
    """
    minimum = min_durations.to(predicted.dtype)
    predicted = predicted.maximum(minimum)
    total = predicted.sum() / pace.to(predicted.dtype)
    durations = _fit(predicted, minimum, total, torch.zeros_like(min_durations))
    if rate is not None:
        runs = (rate != torch.cat([rate[:1], rate[:-1]])).long().cumsum(0)
        totals = ((runs[:, None] == runs) * durations).sum(dim=1) / rate
        durations = torch.where(rate == 1, durations, _fit(predicted, minimum, totals, runs))
    return durations.long()


def _fit(predicted: Tensor, minimum: Tensor, total: Tensor, runs: Tensor) -> Tensor:
    """Scale each run to its `total` frames. Longer phones make up for those held at their minimum.

    Row i supposes that phone i is the shortest of its run that is not held. Every wrong
    supposition gives too large a scale, so the least is right.
    """
    same = runs[:, None] == runs
    held = same & (minimum[:, None] * predicted < predicted[:, None] * minimum)
    free_frames = ((same & ~held) * predicted).sum(dim=1).clamp(min=1e-9)
    scales = (total - (held * minimum).sum(dim=1)) / free_frames

    def least_in_run(values: Tensor) -> Tensor:
        return torch.where(same, values, values.max()).amin(dim=1)

    scaled = (predicted * least_in_run(scales)).maximum(minimum)
    # Rounding each phone's ends, not its length, keeps errors from adding up.
    starts = scaled.cumsum(0) - scaled
    starts = starts - least_in_run(starts)
    return (starts + scaled + _HALF).floor() - (starts + _HALF).floor()


def regulate_length(durations: Tensor) -> tuple[Tensor, Tensor]:
    """Return each frame's phone and its offset within that phone, from `[phones]` durations."""
    ends = durations.cumsum(0)
    steps = torch.arange(ends[-1] + 1)  # type: ignore[call-overload]
    phone = torch.zeros_like(steps).scatter_add(0, ends, torch.ones_like(ends))[:-1].cumsum(0)
    # Counted from `phone`, so that an exported graph can be cut there.
    return phone, torch.arange(phone.shape[0]) - (ends - durations)[phone]


def pause_silence(sentence: Sentence, durations: Tensor, frame_seconds: float) -> Tensor:
    """Return `[phones, 2]` silent frames to add: margins at the ends, and enough for each comma."""
    pace = sentence.pace.double() * (1 if sentence.rate is None else sentence.rate)

    def at_pace(frames: Tensor | float) -> Tensor:
        return ((torch.zeros_like(pace) + frames) / pace).round().long()

    margin = round(_MARGIN_SECONDS / frame_seconds)
    both_margins: Tensor | float = 2 * margin
    if sentence.ends_paragraph is not None:
        both_margins += sentence.ends_paragraph * _PARAGRAPH_SECONDS / frame_seconds
    comma = (at_pace(_MIN_COMMA_SECONDS / frame_seconds) - durations).clamp(min=0)

    index = torch.arange(durations.shape[0])
    first, last = index == 0, index == index[-1]
    before = torch.where(first, at_pace(margin), 0)
    after = torch.where(first | (sentence.min_durations > 0), 0, comma)
    after = torch.where(last, at_pace(both_margins) - at_pace(margin), after)
    return torch.stack([before, after], dim=1)


class Timeline(NamedTuple):
    """Which decoded frame each spoken frame is, once silence is added. It is on the host.

    A silent frame is a silenced copy of the nearest decoded one, so the pitch does not swoop into
    it.
    """

    source: Tensor  # [frames] the decoded frame
    is_silent: Tensor  # [frames]
    is_empty: Tensor  # [frames] in a pause that has no decoded frame to copy
    lengths: Tensor  # [phones] spoken frames

    @classmethod
    def of(cls, durations: Tensor, padding: Tensor, breaks: Tensor | None = None) -> "Timeline":
        """Add `[phones, 2]` silent frames before and after each phone, or replace it by a break."""
        lengths, ends = durations + padding.sum(dim=1), durations.cumsum(0)
        if breaks is not None:
            lengths = torch.where(breaks == NO_BREAK, lengths, breaks)
        phone, position = regulate_length(lengths)
        start, duration = (ends - durations)[phone], durations[phone]
        offset = position - padding[:, 0][phone]
        nearest = offset.clamp(min=0).minimum(duration - 1)
        is_empty = duration == 0
        is_silent = (offset != nearest) | is_empty
        if breaks is not None:  # each half of one copies the sound on its side
            is_break = breaks[phone] != NO_BREAK
            beside = torch.where(2 * position < lengths[phone], -1, duration)
            nearest = torch.where(is_break, beside, nearest)
            is_silent, is_empty = is_silent | is_break, is_empty & ~is_break
        source = (start + nearest).clamp(min=0).minimum(ends[-1:] - 1)
        return cls(source, is_silent, is_empty, lengths)

    def between(self, start: Tensor, stop: Tensor) -> "Timeline":
        """Return the timeline of only these spoken frames."""
        source, is_silent, is_empty = (each[start:stop] for each in self[:3])
        return Timeline(source, is_silent, is_empty, self.lengths)

    def apply(self, decoded: Tensor, silence: Silence) -> Tensor:
        """Return the spoken frames for `[decoded frames, channels]`."""
        source, is_silent, is_empty = (each.to(decoded.device) for each in self[:3])
        return silence(decoded[source].masked_fill(is_empty[:, None], 0), is_silent)
