"""A transcript as a left-to-right chain of states, and the best path through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numba
import numpy as np

from fastspeech.text.phones import NO_WORD, PAUSE, Phone

STATES_PER_PHONE = 3
SILENCE = 0  # the one emission model that every pause shares
# Without punctuation a pause must be long and clear, or the closure of every stop would be one.
_UNMARKED_PAUSE_FRAMES = 5
_UNMARKED_PAUSE_COST = 10.0
_HURRY_COST = 15.0  # of skipping a phone's middle state
_STRAY_COST = 1e4  # a frame outside its word's window: paid only if the phones cannot fit in it
_STAY, _ADVANCE, _JUMP = 0, 1, 2


def min_frames(phones: Sequence[Phone]) -> int:
    """The shortest clip that can hold these phones: each takes two frames, skipping its middle."""
    return 2 * sum(phone.word != NO_WORD for phone in phones)


def number_models(sounds: Sequence[str]) -> dict[str, int]:
    """Return the first of each sound's emission models. They follow that of silence."""
    return {sound: 1 + STATES_PER_PHONE * index for index, sound in enumerate(sounds)}


def even_states(
    phones: Sequence[Phone], durations: np.ndarray, models: Mapping[str, int]
) -> np.ndarray:
    """Return each frame's emission model, if a phone's states share its frames evenly."""
    return np.concatenate(
        [
            models[phone.symbol] + STATES_PER_PHONE * (2 * np.arange(frames) + 1) // (2 * frames)
            if phone.word != NO_WORD
            else np.full(frames, SILENCE)
            for phone, frames in zip(phones, durations.tolist(), strict=True)
        ]
    )


@dataclass(frozen=True)
class Graph:
    phones: tuple[Phone, ...]  # the transcript's, with an optional pause between all words
    phone: np.ndarray  # [states] index into `phones`
    model: np.ndarray  # [states] the emission model
    entry_cost: np.ndarray  # [states] of coming from the state before
    jump_from: np.ndarray  # [states] an earlier state that also leads here, or -1
    jump_cost: np.ndarray  # [states]
    window: np.ndarray | None = None  # [states, 2]: the first frame for it, and one past the last


def _phone_windows(phones: Sequence[Phone], words: np.ndarray) -> np.ndarray:
    """`[phones, 2]`: a sound has its word's window, and a pause the gap between two windows."""
    edges = np.vstack([(-1, 0), words, (np.iinfo(np.int32).max, -1)])
    windows, last = [], 0
    for phone in phones:
        last = max(last, phone.word + 1)
        inside = phone.word != NO_WORD or (edges[last] == edges[last + 1]).all()
        windows.append(edges[last] if inside else (edges[last, 1], edges[last + 1, 0]))
    return np.array(windows)


def build_graph(
    phones: Sequence[Phone], models: Mapping[str, int], windows: np.ndarray | None = None
) -> Graph:
    """`models` gives each symbol's first emission model; `windows`, each word's frames if known."""
    expanded, unmarked = [phones[0]], set()
    for before, phone in pairwise(phones):
        if NO_WORD != before.word != phone.word != NO_WORD:
            if windows is None or (windows[before.word] == windows[phone.word]).all():
                unmarked.add(len(expanded))
            expanded.append(Phone(PAUSE))
        expanded.append(phone)

    states: list[tuple[int, int, float, int, float]] = []
    before_pause = -1
    for index, phone in enumerate(expanded):
        here = len(states)
        if phone.word == NO_WORD:
            before_pause = here - 1
            states.append((index, SILENCE, _UNMARKED_PAUSE_COST * (index in unmarked), -1, 0))
            if index in unmarked:
                states += [(index, SILENCE, 0, -1, 0)] * (_UNMARKED_PAUSE_FRAMES - 1)
        else:
            model = models[phone.symbol]
            states.append((index, model, 0, before_pause, 0))
            states.append((index, model + 1, 0, -1, 0))
            states.append((index, model + 2, 0, here, _HURRY_COST))
            before_pause = -1
    graph = Graph(tuple(expanded), *map(np.array, zip(*states, strict=True)))
    if windows is None:
        return graph
    return replace(graph, window=_phone_windows(expanded, windows)[graph.phone])


@numba.njit(nogil=True)
def _viterbi(
    scores: np.ndarray,
    model: np.ndarray,
    entry_cost: np.ndarray,
    jump_from: np.ndarray,
    jump_cost: np.ndarray,
    moves: np.ndarray,
    path: np.ndarray,
    previous: np.ndarray,
    current: np.ndarray,
) -> None:
    frames, states = moves.shape
    for state in range(2):  # the opening pause is optional
        previous[state] = scores[0, model[state]]
    for frame in range(1, frames):
        for state in range(states):
            best, move = previous[state], _STAY
            if state and previous[state - 1] - entry_cost[state] > best:
                best, move = previous[state - 1] - entry_cost[state], _ADVANCE
            source = jump_from[state]
            if source >= 0 and previous[source] - jump_cost[state] > best:
                best, move = previous[source] - jump_cost[state], _JUMP
            current[state] = best + scores[frame, model[state]]
            moves[frame, state] = move
        previous, current = current, previous
    state = states - 1 if previous[states - 1] > previous[states - 2] else states - 2
    for frame in range(frames - 1, -1, -1):
        path[frame] = state
        move = moves[frame, state]
        state = jump_from[state] if move == _JUMP else state - move


def best_path(graph: Graph, scores: np.ndarray) -> np.ndarray:
    """`[frames, models]` log likelihoods to the `[frames]` states of the likeliest path."""
    frames, states = len(scores), len(graph.model)
    path, model = np.empty(frames, dtype=np.int64), graph.model
    if graph.window is not None:
        frame = np.arange(frames)[:, None]
        outside = (frame < graph.window[:, 0]) | (frame >= graph.window[:, 1])
        scores = np.ascontiguousarray(scores[:, model] - np.float32(_STRAY_COST) * outside)
        model = np.arange(states)
    # Arrays are made out here because that halves numba's compile time.
    _viterbi(
        scores,
        model,
        graph.entry_cost.astype(np.float64),
        graph.jump_from,
        graph.jump_cost.astype(np.float64),
        np.zeros((frames, states), dtype=np.int8),
        path,
        np.full(states, -np.inf),
        np.full(states, -np.inf),
    )
    return path
