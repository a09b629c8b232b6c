"""Scoring how likely each clip is to have the wrong transcript."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from fastspeech.corpus.cache.prepared import PreparedClip

MISMATCH_LIMIT = 3.0  # In LJSpeech, right transcripts reach 1.6; wrong ones, 5 or more
_PRIOR_CLIPS = 3  # of the corpus's usual cost, counted among each speaker's own
_PRIOR_FRAMES = 40  # of a usual fit, added to each clip: one word's cost is mostly chance
_MIN_MEDIAN_COST = 0.5  # a few words said again and again can fit almost perfectly
_MOST_DOUBT = 0.75  # Right transcripts reach 0.3 in English and 0.7 in Dutch; wrong ones are near 1


def is_unaligned(clip: PreparedClip) -> bool:
    """Return whether a clip's transcript fits its audio hardly better than any other would."""
    return clip.doubt > _MOST_DOUBT


def mismatch_scores(clips: Sequence[PreparedClip]) -> list[float]:
    """Return each clip's alignment cost as a multiple of its speaker's median: about 1 if right.

    A clip that cannot be aligned is over the limit, even if all its speaker's clips are alike.
    """
    if not clips:
        return []
    overall = median(clip.alignment_cost for clip in clips)
    by_speaker: dict[str, list[float]] = defaultdict(lambda: [overall] * _PRIOR_CLIPS)
    for clip in clips:
        by_speaker[clip.speaker].append(clip.alignment_cost)
    median_costs = {
        speaker: max(median(costs), _MIN_MEDIAN_COST) for speaker, costs in by_speaker.items()
    }

    def score(clip: PreparedClip) -> float:
        total = clip.frames * clip.alignment_cost / median_costs[clip.speaker] + _PRIOR_FRAMES
        floor = MISMATCH_LIMIT * clip.doubt / _MOST_DOUBT if is_unaligned(clip) else 0.0
        return max(total / (clip.frames + _PRIOR_FRAMES), floor)

    return list(map(score, clips))
