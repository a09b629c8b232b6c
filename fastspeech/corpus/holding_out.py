"""Choosing the clips that training keeps aside for validation."""

import zlib
from collections import Counter

from fastspeech.corpus.cache.prepared import PreparedClip, PreparedCorpus

MOST_HELD_OUT = 100
_SHARE = 0.03  # of the clips
_MIN_CLIPS = 10


def held_out(corpus: PreparedCorpus) -> list[PreparedClip]:
    """Return the validation clips, chosen by id and not by a seed. A very small corpus has none."""
    if len(corpus.clips) < _MIN_CLIPS:
        return []
    wanted = min(MOST_HELD_OUT, max(1, round(_SHARE * len(corpus.clips))))

    def traits(clip: PreparedClip) -> set[int | str]:
        return {clip.speaker, *corpus.measurements(clip)["symbol"].tolist()}

    # Never hold out the last clip of a sound or a speaker: the voice could not learn it.
    left = Counter(trait for clip in corpus.clips for trait in traits(clip))
    held: list[PreparedClip] = []
    for clip in sorted(corpus.clips, key=lambda clip: zlib.crc32(clip.id.encode())):
        if len(held) < wanted and all(left[trait] > 1 for trait in traits(clip)):
            held.append(clip)
            left.subtract(traits(clip))
    return held
