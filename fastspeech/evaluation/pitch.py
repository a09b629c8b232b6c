"""How much a voice's pitch moves, as a share of how much its speaker's does."""

from collections.abc import Iterable
from statistics import median

import numpy as np


def pitch_span(hertz: np.ndarray) -> float:
    """Return the semitones from the 10th to the 90th percentile of one sentence's voiced pitch.

    `hertz` is the `[frames]` pitch, which is 0 where unvoiced. With no voiced frame the span is 0.
    """
    semitones = 12 * np.log2(hertz[hertz > 0])
    return float(np.ptp(np.percentile(semitones, [10, 90]))) if len(semitones) else 0.0


def pitch_range(voice: Iterable[np.ndarray], recordings: Iterable[np.ndarray]) -> float | None:
    """Return the voice's median `pitch_span` as a share of the recordings', where 1 is the same.

    Both hold the pitch of the same sentences, in the same order. A sentence whose recording has no
    span is left out, and the result is None if that leaves none.
    """
    spans = [(pitch_span(a), pitch_span(b)) for a, b in zip(voice, recordings, strict=True)]
    spans = [(ours, theirs) for ours, theirs in spans if theirs]
    if not spans:
        return None
    return median(ours for ours, _ in spans) / median(theirs for _, theirs in spans)
