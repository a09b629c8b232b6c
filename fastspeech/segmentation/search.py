"""Aligning one chunk of a recording with a script, from which the speech may stray.

A coarse search finds where in the whole script the speech is, and a Viterbi search aligns it there.
Scores are log likelihoods below each frame's best, scaled so that a frame of speech loses about 1
by following a wrong text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastspeech.alignment.hmm import SILENCE, STATES_PER_PHONE
from fastspeech.common.jit import compiled
from fastspeech.segmentation.script import Script

OFF_SCRIPT = -1  # the state of whatever is not in the script: other words, music or a pause
_PAUSE_STATES = 4  # so a pause takes this many frames or more
# By the `Break` in the text: of pausing there, and of joining or leaving the script there.
_PAUSE_COSTS = np.array([3.0, 1.5, 0.0, 0.0, 0.0], np.float32)
_JUMP_COSTS = np.array([12.0, 8.0, 5.0, 3.0, 3.0], np.float32)
_SKIP_COST = 1.5  # of skipping a phone's middle state
_NEVER = np.float32(1e9)
_STAY, _ADVANCE, _SKIP, _JOIN = range(4)


OFF_COST = 0.65  # of a frame off the script, once the models are adapted to the reader
QUIET_DB = -25.0  # a quieter frame may always be a pause
_LOUD_DB = -10.0  # a louder frame is never a pause
_PAUSE_SCORE = -0.6  # between those levels, a frame may be a pause if it scores this as one
_COARSE_STEP = 4  # frames to a step of the coarse search, which is about half a phone
_MAX_PHONES_A_FRAME = 0.2  # of the fastest speech
_SPARE_PHONES = 100  # on each side of a window
_MIN_UNMATCHED = 60  # frames of sound off the script, for which the whole script is searched
_LONGEST_PHONE = 35  # frames: a longer one is more likely a held note
_HELD_LOSS = 1.5  # of each frame beyond `_LONGEST_PHONE`
_BIAS_REMOVAL = 0.7  # the share of a sound's mean advantage that the coarse search takes off
_NAME_WEIGHT = np.float32(0.5)  # the share of its loss that counts against a foreign name
_SLOWEST_NAME = 13  # frames a phone: a longer name may have swallowed the words beside it


@dataclass(frozen=True)
class SearchGraph:
    """The states of words in order, each after an optional pause that can lead off the script."""

    word: np.ndarray  # [states]; a pause has the word that follows it
    model: np.ndarray  # [states]
    skip_from: np.ndarray  # [states]: an earlier state that also leads here
    costs: np.ndarray  # [4, states]: of advancing to it, skipping to it, joining and leaving there


def build_graph(script: Script, windows: Sequence[range]) -> SearchGraph:
    """Return the graph of the words in `windows`. Each ends with the pause after its last word."""
    words = np.concatenate([np.arange(window.start, window.stop + 1) for window in windows])
    closes = np.zeros(len(words), bool)
    closes[np.cumsum([len(window) + 1 for window in windows]) - 1] = True
    firsts = script.firsts[words]
    phones = np.where(closes, 0, np.roll(firsts, -1) - firsts)
    sizes = _PAUSE_STATES + STATES_PER_PHONE * phones
    owner = np.arange(len(words)).repeat(sizes)
    state = np.arange(len(owner))
    place = state - (np.cumsum(sizes) - sizes)[owner] - _PAUSE_STATES  # below 0 in the pause
    phone, part = np.divmod(place, STATES_PER_PHONE)
    sound = script.sounds.take(firsts[owner] + phone, mode="clip")
    model = np.where(place < 0, SILENCE, 1 + STATES_PER_PHONE * sound + part)

    kind, opens = script.breaks[words][owner], np.roll(closes, 1)[owner]
    pause_start, ends_phone = place == -_PAUSE_STATES, (place > 0) & (part == STATES_PER_PHONE - 1)
    costs = [
        np.where(pause_start, np.where(opens, _NEVER, _PAUSE_COSTS[kind]), 0),
        np.select([ends_phone, (place == 0) & ~opens], [_SKIP_COST, 0], _NEVER),
        np.where(pause_start, _JUMP_COSTS[kind], _NEVER),
        np.where(place == -1, _JUMP_COSTS[kind], _NEVER),
    ]
    skip_from = np.maximum(state - np.where(ends_phone, 2, _PAUSE_STATES + 1), 0)
    return SearchGraph(words[owner], model, skip_from, np.array(costs, np.float32))


@compiled()
def _viterbi(
    scores: np.ndarray,
    off_scores: np.ndarray,
    model: np.ndarray,
    skip_from: np.ndarray,
    costs: np.ndarray,
    end_costs: np.ndarray,
    moves: np.ndarray,
    left_from: np.ndarray,
    previous: np.ndarray,
    current: np.ndarray,
    path: np.ndarray,
) -> None:
    """Fill `path` with each frame's best state. The four arrays before it are working space."""
    frames, states = moves.shape
    off = np.float32(0)
    for frame in range(frames):
        best_off, left_from[frame] = off, OFF_SCRIPT
        for state in range(states):
            stay, leave = previous[state], previous[state] - costs[3, state]
            if leave > best_off:
                best_off, left_from[frame] = leave, state
            advance = previous[state - 1] - costs[0, state]
            skip, join = previous[skip_from[state]] - costs[1, state], off - costs[2, state]
            near, far = max(stay, advance), max(skip, join)
            moves[frame, state] = _SKIP + (join > skip) if far > near else int(advance > stay)
            current[state] = max(near, far) + scores[frame, model[state]]
        off = best_off + off_scores[frame]
        previous, current = current, previous
    here = OFF_SCRIPT
    for state in range(states):
        if previous[state] - end_costs[state] > off:
            here, off = state, previous[state] - end_costs[state]
    for frame in range(frames - 1, -1, -1):
        path[frame] = here
        if here == OFF_SCRIPT:
            here = left_from[frame]
        elif moves[frame, here] == _JOIN:
            here = OFF_SCRIPT
        else:
            here = skip_from[here] if moves[frame, here] == _SKIP else here - moves[frame, here]


def best_path(graph: SearchGraph, scores: np.ndarray, off_cost: float) -> np.ndarray:
    """Return the best `[frames]` states for `[frames, models]` scores.

    A frame off the script costs `off_cost`, or less if it fits a pause.
    """
    frames, states = len(scores), len(graph.model)
    path = np.empty(frames, np.int64)
    # A chunk begins and ends between words, and most likely between sentences.
    joins = graph.costs[2] - _JUMP_COSTS.min()
    pauses = np.minimum.reduce([np.roll(joins, place) for place in range(_PAUSE_STATES)])
    _viterbi(
        scores,
        np.maximum(scores[:, SILENCE], np.float32(-off_cost)),
        graph.model.astype(np.uint32),
        graph.skip_from.astype(np.uint32),
        graph.costs,
        np.minimum(pauses, np.roll(joins, -1)),
        np.empty((frames, states), np.int8),
        np.empty(frames, np.int64),
        -np.minimum(joins, np.roll(joins, _PAUSE_STATES)),
        np.empty(states, np.float32),
        path,
    )
    return path


@compiled(fastmath=True)
def _best_ends(
    gains: np.ndarray,
    sounds: np.ndarray,
    previous: np.ndarray,
    current: np.ndarray,
    best: np.ndarray,
) -> None:
    for step in range(len(gains)):
        gain = gains[step]
        for phone in range(len(sounds)):
            before = max(previous[phone + 2], previous[phone + 1], previous[phone] - np.float32(1))
            score = max(before, np.float32(0)) + gain[sounds[phone]]
            current[phone + 2], best[phone] = score, max(best[phone], score)
        previous, current = current, previous


def local_matches(gains: np.ndarray, sounds: np.ndarray) -> np.ndarray:
    """Return, for each phone, the best total of any run of steps that ends on it (Smith-Waterman).

    `gains` is `[steps, symbols]`. A step stays on its phone, or goes on by one or two.
    """
    previous, current, best = np.zeros((3, len(sounds) + 2), np.float32)
    _best_ends(np.ascontiguousarray(gains), sounds.astype(np.uint32), previous, current, best)
    return best[:-2]


@dataclass(frozen=True)
class FrameAlignment:
    """The alignment of a chunk. Each array has one value a frame."""

    word: np.ndarray  # or `OFF_SCRIPT`, as in a pause too
    model: np.ndarray  # `SILENCE` off the script
    loss: np.ndarray  # the negative score, with a penalty for a phone that is held too long
    length: np.ndarray  # of its phone, in frames
    silent: np.ndarray  # whether it could be a pause


def align_chunk(
    scores: np.ndarray,
    levels: np.ndarray,
    script: Script,
    words: range,
    near: int | None,
    off_cost: float,
    searches: int = 3,
) -> FrameAlignment:
    """Align a chunk with the script's `words`, trying first at the word `near`.

    Speech that is left unmatched is looked for in all of `words`, up to `searches` times.
    """
    silent = levels < np.where(scores[:, SILENCE] > _PAUSE_SCORE, _LOUD_DB, QUIET_DB)
    reach = round(_MAX_PHONES_A_FRAME * np.count_nonzero(~silent))
    windows = [] if near is None else [_window(script, words, script.firsts[near], 0, reach)]
    found = _align_to_windows(scores, silent, script, windows, off_cost)
    searched = silent.copy()
    for _ in range(searches):
        unmatched = _longest_unmatched(found.word, searched)
        if not words or len(unmatched) < (_MIN_UNMATCHED if windows else _COARSE_STEP):
            break
        searched[unmatched] = bool(windows)  # a first search need not explain the whole chunk
        place = _locate(scores[unmatched], script.sounds_of(words), off_cost)
        end = script.firsts[words.start] + place
        reach = round(_MAX_PHONES_A_FRAME * len(unmatched))
        windows.append(_window(script, words, end, reach, reach // 2))
        found = _align_to_windows(scores, silent, script, windows, off_cost)
    return found


def _window(script: Script, words: range, phone: int, before: int, after: int) -> range:
    """Return those of `words` that lie from `before` phones before `phone` to `after` after it."""
    edges = phone - before - _SPARE_PHONES, phone + after + _SPARE_PHONES
    return range(*np.searchsorted(script.firsts, edges).clip(words.start, words.stop))


def _longest_unmatched(word: np.ndarray, searched: np.ndarray) -> np.ndarray:
    """Return the frames of the longest run off the script, leaving out those already `searched`."""
    frames = np.flatnonzero((word == OFF_SCRIPT) & ~searched)
    runs = np.cumsum(word != OFF_SCRIPT)[frames]
    return frames[runs == np.bincount(runs, minlength=1).argmax()]


def _locate(scores: np.ndarray, sounds: np.ndarray, off_cost: float) -> int:
    """Return the place in `sounds` at which the best match for some of these frames ends."""
    steps = len(scores) // _COARSE_STEP
    by_state = scores[: steps * _COARSE_STEP, 1:].reshape(steps, _COARSE_STEP, -1, STATES_PER_PHONE)
    gains = by_state.max(axis=3).mean(axis=1)
    # Or the match would be wherever the script has most of the sounds that fit anything.
    gains += off_cost - _BIAS_REMOVAL * (gains.mean(axis=0) - gains.mean())
    return int(local_matches(gains, sounds).argmax())


def _align_to_windows(
    scores: np.ndarray,
    silent: np.ndarray,
    script: Script,
    windows: Sequence[range],
    off_cost: float,
) -> FrameAlignment:
    word, model = np.full(len(scores), OFF_SCRIPT), np.full(len(scores), SILENCE)
    if windows:
        graph = build_graph(script, _merged(windows))
        lenient = script.foreign.take(graph.word, mode="clip") & (graph.model != SILENCE)
        doubled = replace(graph, model=graph.model + np.where(lenient, scores.shape[1], 0))
        path = best_path(doubled, np.hstack([scores, _NAME_WEIGHT * scores]), off_cost)
        model = np.where(path == OFF_SCRIPT, SILENCE, graph.model[path])
        word = np.where(model == SILENCE, OFF_SCRIPT, graph.word[path])
    in_name = (word >= 0) & script.foreign.take(word, mode="clip")
    for name in np.unique(word[in_name]):
        phones = len(script.sounds_of(range(name, name + 1)))
        in_name[word == name] = np.count_nonzero(word == name) <= _SLOWEST_NAME * phones
    loss = -scores[np.arange(len(scores)), model] * np.where(in_name, _NAME_WEIGHT, 1)
    begins = np.diff((model - 1) // STATES_PER_PHONE, prepend=-2) | np.diff(word, prepend=-2)
    lengths = np.diff(np.flatnonzero(begins), append=len(model))
    length = np.where(model == SILENCE, 0, lengths.repeat(lengths))  # of each frame's phone
    held = _HELD_LOSS * np.clip(1 - _LONGEST_PHONE / np.maximum(length, 1), 0, 1)
    return FrameAlignment(word, model, loss + held, length, silent)


def _merged(windows: Sequence[range]) -> list[range]:
    merged: list[range] = []
    for window in sorted(windows, key=lambda window: window.start):
        if merged and window.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, window.stop))
        else:
            merged.append(window)
    return merged
