"""Decoding whole recordings into events: words of the script, and other sounds, in order."""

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

# A word of the script, or another sound. Times are in frames.
EVENT = np.dtype(
    [
        ("word", "i4"),  # its number in the script, or OFF_SCRIPT
        ("start", "i4"),
        ("end", "i4"),
        ("loss", "f4"),  # the mean of its frames
        ("peak_loss", "f4"),  # the most that a run of frames through it loses beyond the tolerated
        ("floor", "f4"),  # the level of the quietest moment in or near it
        ("tail", "i4"),  # the frames after it up to a last faint sound, such as a late release
        ("inaudible", "i4"),  # its last frames that are silent: a stop can swallow a whole pause
    ]
)
_TOLERATED_LOSS = 1.0  # a frame
# By a phone's length in frames, since a word that was not said gets squeezed in.
_SHORT_PHONE_LOSS = np.array([0, 2, 2, 1, 0])
_PAUSE_BARRIER = 1000.0  # keeps the runs of `peak_loss` from crossing a pause
_SHORTEST_SOUND = 6  # frames: anything shorter is a click, or the echo of a word
_FLOOR_SMOOTHING = 8  # frames
_FLOOR_WINDOW = 61  # frames
_TAIL = 32  # frames, at most
_FAINT_DB = -26.0
_INAUDIBLE_DB = -34.0
_PAUSE = -2  # the label of a frame that is in no event
_GROUP_SIZE = 16  # chunks that one thread decodes in order, each from where the last one ended


def decode(
    store: FeatureStore, script: Script, words: Sequence[range], models: PhoneModels, pool: Executor
) -> list[np.ndarray]:
    """Return the `EVENT`s of each recording. `words` gives each recording's part of the script."""

    def decode_group(group: list[Chunk]) -> np.ndarray:
        its_words, last, decoded = words[group[0].recording], None, []
        for chunk in group:
            scores = models.scores(store.features(chunk), chunk.number)
            near = script.word_at(its_words, chunk.seconds) if last is None else last
            levels = store.levels(chunk)
            found = align_chunk(scores, levels, script, its_words, near, OFF_COST)
            decoded.append(_events(found, levels, chunk.start))
            last = next(iter(found.word[found.word >= 0][-1:]), None)
        return np.concatenate(decoded)

    groups = [
        list(group)
        for _, group in groupby(store.chunks, lambda s: (s.recording, s.number // _GROUP_SIZE))
    ]
    decoded = [[np.zeros(0, EVENT)] for _ in words]
    progress = tqdm(pool.map(decode_group, groups), "Matching the script", len(groups), unit="part")
    for events, group in zip(progress, groups, strict=True):
        decoded[group[0].recording].append(events)
    return [np.concatenate(events) for events in decoded]


def _events(found: FrameAlignment, levels: np.ndarray, offset: int) -> np.ndarray:
    """Turn a chunk's frames into `EVENT`s. The chunk starts `offset` frames into its recording."""
    in_word = found.word >= 0
    sounds = binary_opening(~in_word & ~found.silent, np.ones(_SHORTEST_SOUND))
    labels = np.where(in_word, found.word, np.where(sounds, OFF_SCRIPT, _PAUSE))
    starts = np.flatnonzero(np.diff(labels, prepend=_PAUSE - 1))
    ends = np.append(starts[1:], len(labels))
    penalised = found.loss + _SHORT_PHONE_LOSS.take(found.length, mode="clip")
    excess = np.where(in_word, penalised - _TOLERATED_LOSS, -_PAUSE_BARRIER)
    through = _best_up_to(excess) + _best_up_to(excess[::-1])[::-1] - excess
    loss = np.add.reduceat(found.loss, starts) / (ends - starts)
    peak_loss = np.maximum.reduceat(np.where(excess > 0, through, 0), starts)
    floor = np.minimum.reduceat(
        minimum_filter1d(uniform_filter1d(levels, _FLOOR_SMOOTHING), _FLOOR_WINDOW), starts
    )
    faint = np.pad((labels == _PAUSE) & (levels > _FAINT_DB), (0, _TAIL))
    tail = np.where(sliding_window_view(faint, _TAIL)[ends], np.arange(_TAIL), 0).max(axis=1)
    last_heard = np.maximum.reduceat(
        np.where(levels > _INAUDIBLE_DB, np.arange(len(levels)), 0), starts
    )
    inaudible = ends - 1 - np.maximum(last_heard, starts)
    word = labels[starts]
    columns = [word, starts + offset, ends + offset, loss, peak_loss, floor, tail, inaudible]
    return np.asarray(np.rec.fromarrays(columns, dtype=EVENT))[word != _PAUSE]


def _best_up_to(values: np.ndarray) -> np.ndarray:
    """Return, for each value, the largest sum of a run that ends on it."""
    sums = np.cumsum(values)
    return sums - np.minimum.accumulate(sums - values)
