"""The two searches: where in a whole script some speech is, and the best path through a part.

Their scores are log likelihoods below each frame's best, scaled so that a frame of speech loses
about 1 by following a wrong text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from fastspeech.alignment.hmm import SILENCE, STATES_PER_PHONE
from fastspeech.segmentation.script import Script

OFF_SCRIPT = -1  # the state of whatever is not in the script: other words, music or a pause
_PAUSE_STATES = 4  # so a pause takes this many frames or more
# By the `Break` in the text: of pausing there, and of joining or leaving the script there.
_PAUSE_COSTS = np.array([3.0, 1.5, 0.0, 0.0, 0.0], np.float32)
_JUMP_COSTS = np.array([12.0, 8.0, 5.0, 3.0, 3.0], np.float32)
_HURRY_COST = 1.5  # of skipping a phone's middle state
_NEVER = np.float32(1e9)
_STAY, _ADVANCE, _SKIP, _JOIN = range(4)


@dataclass(frozen=True)
class Graph:
    """Words in order, with an optional pause before each. Any pause can lead off the script."""

    word: np.ndarray  # [states]; a pause has the word that follows it
    model: np.ndarray  # [states]
    skip_from: np.ndarray  # [states]: an earlier state that also leads here
    costs: np.ndarray  # [4, states]: of advancing to it, skipping to it, joining and leaving there


def build_graph(script: Script, windows: Sequence[range]) -> Graph:
    """Of the words in `windows`. Each closes with the pause before the word that follows it."""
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
        np.select([ends_phone, (place == 0) & ~opens], [_HURRY_COST, 0], _NEVER),
        np.where(pause_start, _JUMP_COSTS[kind], _NEVER),
        np.where(place == -1, _JUMP_COSTS[kind], _NEVER),
    ]
    skip_from = np.maximum(state - np.where(ends_phone, 2, _PAUSE_STATES + 1), 0)
    return Graph(words[owner], model, skip_from, np.array(costs, np.float32))


@numba.njit(nogil=True)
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


def best_path(graph: Graph, scores: np.ndarray, off_cost: float) -> np.ndarray:
    """`[frames, models]` to `[frames]` states. A frame off the script costs `off_cost`, or less."""
    frames, states = len(scores), len(graph.model)
    path = np.empty(frames, np.int64)
    # A stretch begins and ends between words, and most likely between sentences.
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


@numba.njit(nogil=True, fastmath=True)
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
    """`[phones]`: the best total of any run of steps that ends on each, as in Smith-Waterman.

    `gains` is `[steps, symbols]`. A step stays on its phone, or goes on by one or two.
    """
    previous, current, best = np.zeros((3, len(sounds) + 2), np.float32)
    _best_ends(np.ascontiguousarray(gains), sounds.astype(np.uint32), previous, current, best)
    return best[:-2]
