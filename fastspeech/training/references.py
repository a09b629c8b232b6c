"""Teaching a model to clone: a clip is learnt from the profile of other clips of its speaker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.model import initialisation
from fastspeech.model.batch import Example
from fastspeech.model.heads import HEADS
from fastspeech.model.profiles import COLUMNS, ROWS, profile_of
from fastspeech.voice import VoiceFile

MIN_SPEAKERS = 20
_SECONDS = (4.0, 60.0)  # of a reference
# A speaker with this much speech is a clone in half of their examples. One with less is so in more.
_HALF_SECONDS = 1800.0
_NO_REFERENCE = np.zeros((ROWS, COLUMNS), np.float32)


def learns_to_clone(voice: VoiceFile) -> bool:
    """Return whether the untrained voice of a corpus has the model and the speakers for that."""
    has_envelope = HEADS[voice.model.output].targets[0] == FEATURES
    return voice.model.profiles and has_envelope and len(voice.speakers) >= MIN_SPEAKERS


class References:
    """Draws a reference for each training example."""

    def __init__(self, corpus: PreparedCorpus, clips: Sequence[PreparedClip]) -> None:
        self._clips = clips
        self._totals = cache(lambda index: initialisation.totals_of(corpus, clips[index]))
        self._indices: dict[str, list[int]] = defaultdict(list)
        self._seconds: dict[str, float] = defaultdict(float)
        for index, clip in enumerate(clips):
            self._indices[clip.speaker].append(index)
            self._seconds[clip.speaker] += clip.seconds

    def give(self, index: int, example: Example, random: np.random.Generator) -> Example:
        """Return a dataset's example with a reference, which is zeros if it is not a clone."""
        is_clip = index < len(self._clips)  # the others are replayed
        return replace(example, reference=self._draw(index, random) if is_clip else _NO_REFERENCE)

    def _draw(self, index: int, random: np.random.Generator) -> np.ndarray:
        speaker = self._clips[index].speaker
        indices, seconds = self._indices[speaker], self._seconds[speaker]
        if len(indices) < 2 or random.random() < seconds / (seconds + _HALF_SECONDS):
            return _NO_REFERENCE
        wanted, totals = np.exp(random.uniform(*np.log(_SECONDS))), []
        for other in random.permutation(indices):
            if wanted <= 0:
                break
            if other != index:
                totals.append(self._totals(other))
                wanted -= self._clips[other].seconds
        return profile_of(np.sum(totals, axis=0))
