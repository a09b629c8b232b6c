"""From judged phrases to clips of a good length, and the parts that are left out between them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastspeech.segmentation.phrases import DIFFERS, LONGEST, NOT_WRITTEN, Part, joined, judged_runs
from fastspeech.segmentation.script import Script
from fastspeech.segmentation.tape import RATE

NOISY = "over music or noise"

# Times are in frames.
_CUT_COST = np.array([np.inf, 3.0, 1.5, -1.0, -3.0])  # by the `Break` in the text
_PAUSE_GAIN = 3 / RATE
_SHORT, _LONG = 1.5 * RATE, 9 * RATE
_MARGIN, _CLEAR = 15, 12
_NOISY_DB, _NOISIER_DB = -36.0, 12.0  # from the speech, and from the recording's usual pauses
_SURE_EVIDENCE, _NEAR_WORDS = 60.0, 10  # a part left out is shown with a text if it has either


def cut(events: np.ndarray, script: Script, frames: int) -> list[Part]:
    """Every sound of a recording is in one part, with a little of the pauses around it."""
    runs = judged_runs(events, script)
    parts = [part for run in runs for part in (run if run[0].fault else _clips(run, script))]
    parts = _tidied(_without_noise(parts))
    middles = [0, *(_between(*pair) for pair in pairwise(parts)), frames]
    return [
        replace(
            part,
            start=max(part.start - _MARGIN, low),
            end=min(part.end + part.tail + _MARGIN, high),
        )
        for part, low, high in zip(parts, middles, middles[1:], strict=False)
    ]


def _between(before: Part, after: Part) -> int:
    """Further from words that differ from the text, since their times are less sure."""
    share = 1 / 2 + ((before.fault == DIFFERS) - (after.fault == DIFFERS)) / 5
    own = before.end + before.tail < after.start - _CLEAR  # or it is a breath for the next part
    end = before.end + before.tail * own
    return end + int(share * (after.start - end))


def _clips(run: list[Part], script: Script) -> list[Part]:
    """The cheapest way to cut: at sentences' ends and long pauses, and to a good length."""
    costs, firsts = [0.0], [0]
    for stop, last in enumerate(run, start=1):
        choices = []
        for first in reversed(range(stop)):
            if (length := last.end - run[first].start) > LONGEST:
                break
            cost = max(length - _LONG, 0) ** 2 / RATE**2 / 2 + 6 * max(_SHORT - length, 0) / RATE
            if first:
                pause = run[first].start - run[first - 1].end
                cost += _CUT_COST[script.breaks[run[first].words.start]] - _PAUSE_GAIN * pause
            choices.append((costs[first] + cost, first))
        costs.append(min(choices)[0])
        firsts.append(min(choices)[1])
    clips, stop = [], len(run)
    while stop:
        clips.append(joined(run[firsts[stop] : stop]))
        stop = firsts[stop]
    return clips[::-1]


def _without_noise(parts: list[Part]) -> list[Part]:
    """A voice would learn the music under an introduction. Noise throughout is for the audit."""
    usual = np.median([part.floor for part in parts if not part.fault] or [0.0])
    most = max(_NOISY_DB, usual + _NOISIER_DB)
    return [replace(p, fault=NOISY) if p.floor > most and not p.fault else p for p in parts]


def _tidied(parts: list[Part]) -> list[Part]:
    """With neighbours that are left out for one reason as one part, and no chance matches."""
    tidy: list[Part] = []
    reached = 0
    for part in parts:
        if not part.fault or part.evidence >= _SURE_EVIDENCE:
            reached = part.words.stop
        elif not part.words or abs(part.words.start - reached) > _NEAR_WORDS:
            part = Part(part.start, part.end, range(0), NOT_WRITTEN)
        if (
            tidy
            and part.fault
            and (part.fault, part.words.start) == (tidy[-1].fault, tidy[-1].words.stop)
        ):
            part = joined([tidy.pop(), part])
        tidy.append(part)
    return tidy
