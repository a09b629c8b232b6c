"""Which words of a script are said in one stretch of a recording, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastspeech.alignment.hmm import SILENCE, STATES_PER_PHONE
from fastspeech.segmentation import search
from fastspeech.segmentation.script import Script

OFF_COST = 0.65  # of a frame off the script, once the models know the reader
_STEP = 4  # frames to a step of the rough search, which is about half a phone
_PHONES_A_FRAME = 0.2  # of the fastest speech
_SPARE_PHONES = 100
_SILENT = -0.6  # a frame that scores this as a pause may be one
QUIET_DB, _LOUD_DB = -25.0, -10.0  # below the first it always may, and above the second never
_LOST = 60  # frames of sound off the script, for which all of it is searched
_LONGEST_PHONE, _HELD_LOSS = 35, 1.5  # frames, and the loss of each further one, as of a note
_EVENING = 0.7
_OF_A_NAME = np.float32(0.5)  # the share of its loss that counts against a foreign name
_SLOWEST_NAME = 13  # frames a phone: a longer one may have swallowed the words beside it


@dataclass(frozen=True)
class Match:
    """By frame."""

    word: np.ndarray  # or `search.OFF_SCRIPT`, as in a pause too
    model: np.ndarray  # `SILENCE` off the script
    loss: np.ndarray
    length: np.ndarray  # of its phone, in frames
    silent: np.ndarray  # whether it could be a pause


def match(
    scores: np.ndarray,
    levels: np.ndarray,
    script: Script,
    own: range,
    near: int | None,
    off_cost: float,
    searches: int = 3,
) -> Match:
    """Of the words in `own`. The stretch is likely to start `near` that word."""
    silent = levels < np.where(scores[:, SILENCE] > _SILENT, _LOUD_DB, QUIET_DB)
    reach = round(_PHONES_A_FRAME * np.count_nonzero(~silent))
    windows = [] if near is None else [_window(script, own, script.firsts[near], 0, reach)]
    found = _follow(scores, silent, script, windows, off_cost)
    searched = silent.copy()
    for _ in range(searches):
        lost = _longest_lost(found.word, searched)
        if not own or len(lost) < (_LOST if windows else _STEP):
            break
        searched[lost] = windows != []  # a first search need not explain the whole stretch
        end = script.firsts[own.start] + _locate(scores[lost], script.sounds_of(own), off_cost)
        reach = round(_PHONES_A_FRAME * len(lost))
        windows.append(_window(script, own, end, reach, reach // 2))
        found = _follow(scores, silent, script, windows, off_cost)
    return found


def _window(script: Script, own: range, phone: int, before: int, after: int) -> range:
    edges = phone - before - _SPARE_PHONES, phone + after + _SPARE_PHONES
    return range(*np.searchsorted(script.firsts, edges).clip(own.start, own.stop))


def _longest_lost(word: np.ndarray, searched: np.ndarray) -> np.ndarray:
    """The frames of the longest run off the script, but for those already `searched`."""
    frames = np.flatnonzero((word == search.OFF_SCRIPT) & ~searched)
    runs = np.cumsum(word != search.OFF_SCRIPT)[frames]
    return frames[runs == np.bincount(runs, minlength=1).argmax()]


def _locate(scores: np.ndarray, sounds: np.ndarray, off_cost: float) -> int:
    """The phone on which the best match for some of these frames ends."""
    steps = len(scores) // _STEP
    by_sound = scores[: steps * _STEP, 1:].reshape(steps, _STEP, -1, STATES_PER_PHONE).max(axis=3)
    gains = by_sound.mean(axis=1)
    # Or the match would be wherever the script has most of the sounds that fit anything.
    gains += off_cost - _EVENING * (gains.mean(axis=0) - gains.mean())
    return int(search.local_matches(gains, sounds).argmax())


def _follow(
    scores: np.ndarray,
    silent: np.ndarray,
    script: Script,
    windows: Sequence[range],
    off_cost: float,
) -> Match:
    word, model = np.full(len(scores), search.OFF_SCRIPT), np.full(len(scores), SILENCE)
    if windows:
        graph = search.build_graph(script, _merged(windows))
        lenient = script.foreign.take(graph.word, mode="clip") & (graph.model != SILENCE)
        doubled = replace(graph, model=graph.model + scores.shape[1] * lenient)
        path = search.best_path(doubled, np.hstack([scores, _OF_A_NAME * scores]), off_cost)
        model = np.where(path == search.OFF_SCRIPT, SILENCE, graph.model[path])
        word = np.where(model == SILENCE, search.OFF_SCRIPT, graph.word[path])
    in_name = (word >= 0) & script.foreign.take(word, mode="clip")
    for name in np.unique(word[in_name]):
        phones = len(script.sounds_of(range(name, name + 1)))
        in_name[word == name] = np.count_nonzero(word == name) <= _SLOWEST_NAME * phones
    loss = -scores[np.arange(len(scores)), model] * np.where(in_name, _OF_A_NAME, 1)
    begins = np.diff((model - 1) // STATES_PER_PHONE, prepend=-2) | np.diff(word, prepend=-2)
    lengths = np.diff(np.flatnonzero(begins), append=len(model))
    length = lengths.repeat(lengths) * (model != SILENCE)  # of each frame's phone
    held = _HELD_LOSS * np.clip(1 - _LONGEST_PHONE / np.maximum(length, 1), 0, 1)
    return Match(word, model, loss + held, length, silent)


def _merged(windows: Sequence[range]) -> list[range]:
    merged: list[range] = []
    for window in sorted(windows, key=lambda window: window.start):
        if merged and window.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, window.stop))
        else:
            merged.append(window)
    return merged
