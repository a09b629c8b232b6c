"""All that is heard in the recordings, in order: words of the script, and other sounds."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import binary_opening, minimum_filter1d, uniform_filter1d
from tqdm import tqdm

from fastspeech.segmentation.adapt import PhoneModels
from fastspeech.segmentation.features import Chunk, FeatureStore
from fastspeech.segmentation.script import Script
from fastspeech.segmentation.search import OFF_COST, OFF_SCRIPT, FrameAlignment, align_chunk

EVENT = np.dtype(
    [
        ("word", "i4"),  # or OFF_SCRIPT
        ("start", "i4"),  # frames
        ("end", "i4"),
        ("loss", "f4"),  # its mean
        ("doubt", "f4"),  # the most that any run of frames through it loses beyond `_BEARABLE`
        ("floor", "f4"),  # the level of the quietest moment in or near it
        ("tail", "i4"),  # the frames after it up to a last faint sound, such as a late release
        ("hush", "i4"),  # its last frames that are inaudible: a stop can swallow a whole pause
    ]
)
_BEARABLE = 1.0
_HURRY = np.array([0, 2, 2, 1, 0])  # by a phone's length: a word that is not said is squeezed in
_FORGOTTEN = 1000.0  # no such run crosses a pause
_SHORTEST_SOUND = 6  # frames: anything shorter is a click, or the echo of a word
_MOMENT, _NEAR, _TAIL = 8, 61, 32  # frames
_FAINT_DB, _INAUDIBLE_DB = -26.0, -34.0
_PAUSE = -2
_IN_A_ROW = 16  # stretches, each of which starts where the last one ended


def decode(
    store: FeatureStore, script: Script, words: Sequence[range], models: PhoneModels, pool: Executor
) -> list[np.ndarray]:
    """The `EVENT`s of each recording, whose part of the script is in `words`."""

    def follow(row: list[Chunk]) -> np.ndarray:
        own, last, heard = words[row[0].recording], None, []
        for chunk in row:
            scores = models.scores(store.features(chunk), chunk.number)
            near = script.word_at(own, chunk.seconds) if last is None else last
            found = align_chunk(scores, levels := store.levels(chunk), script, own, near, OFF_COST)
            heard.append(_events(found, levels, chunk.start))
            last = next(iter(found.word[found.word >= 0][-1:]), None)
        return np.concatenate(heard)

    rows = [
        list(row)
        for _, row in groupby(store.chunks, lambda s: (s.recording, s.number // _IN_A_ROW))
    ]
    heard = [[np.zeros(0, EVENT)] for _ in words]
    progress = tqdm(pool.map(follow, rows), "Matching the script", len(rows), unit="part")
    for events, row in zip(progress, rows, strict=True):
        heard[row[0].recording].append(events)
    return [np.concatenate(own) for own in heard]


def _events(found: FrameAlignment, levels: np.ndarray, offset: int) -> np.ndarray:
    in_word = found.word >= 0
    sounds = binary_opening(~in_word & ~found.silent, np.ones(_SHORTEST_SOUND))
    labels = np.where(in_word, found.word, np.where(sounds, OFF_SCRIPT, _PAUSE))
    starts = np.flatnonzero(np.diff(labels, prepend=_PAUSE - 1))
    ends = np.append(starts[1:], len(labels))
    strain = found.loss + _HURRY.take(found.length, mode="clip")
    excess = np.where(in_word, strain - _BEARABLE, -_FORGOTTEN)
    through = _best_up_to(excess) + _best_up_to(excess[::-1])[::-1] - excess
    loss = np.add.reduceat(found.loss, starts) / (ends - starts)
    doubt = np.maximum.reduceat(np.where(excess > 0, through, 0), starts)
    floor = np.minimum.reduceat(minimum_filter1d(uniform_filter1d(levels, _MOMENT), _NEAR), starts)
    faint = np.pad((labels == _PAUSE) & (levels > _FAINT_DB), (0, _TAIL))
    tail = (sliding_window_view(faint, _TAIL)[ends] * np.arange(_TAIL)).max(axis=1)
    last_heard = np.maximum.reduceat((levels > _INAUDIBLE_DB) * np.arange(len(levels)), starts)
    hush = ends - 1 - np.maximum(last_heard, starts)
    columns = [labels[starts], starts + offset, ends + offset, loss, doubt, floor, tail, hush]
    return np.asarray(np.rec.fromarrays(columns, dtype=EVENT))[labels[starts] != _PAUSE]


def _best_up_to(values: np.ndarray) -> np.ndarray:
    """The largest sum of a run that ends on each value."""
    sums = np.cumsum(values)
    return sums - np.minimum.accumulate(sums - values)
