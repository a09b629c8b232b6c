"""How likely each clip is to have the wrong transcript."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from fastspeech.corpus.cache import PreparedClip

MISMATCH_LIMIT = 3.0  # In LJSpeech, right transcripts reach 1.6; wrong ones, 5 or more
_PRIOR_CLIPS = 3  # of the corpus's usual misfit, counted among each speaker's own
_PRIOR_FRAMES = 40  # of a usual fit, added to each clip: one word's misfit is mostly chance
_LEAST_USUAL = 0.5  # a few words said again and again can fit almost perfectly


def mismatch_scores(clips: Sequence[PreparedClip]) -> list[float]:
    """Each clip's misfit as a multiple of what is usual for its speaker, so about 1 if right."""
    if not clips:
        return []
    overall = median(clip.misfit for clip in clips)
    misfits: dict[str, list[float]] = defaultdict(lambda: [overall] * _PRIOR_CLIPS)
    for clip in clips:
        misfits[clip.speaker].append(clip.misfit)
    usual = {speaker: max(median(values), _LEAST_USUAL) for speaker, values in misfits.items()}
    return [
        (c.frames * c.misfit / usual[c.speaker] + _PRIOR_FRAMES) / (c.frames + _PRIOR_FRAMES)
        for c in clips
    ]
