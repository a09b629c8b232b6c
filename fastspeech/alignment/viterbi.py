"""The Viterbi search for the likeliest path through a transcript's states."""

import numpy as np

from fastspeech.alignment.hmm import StateGraph
from fastspeech.common.jit import compiled

# Of a frame outside its word's window, which is paid only if the phones cannot fit in it.
_OUTSIDE_WINDOW_COST = 1e4
_JUMP = 2  # a move is otherwise the states that it advances by


@compiled()
def _viterbi(
    scores: np.ndarray,
    model: np.ndarray,
    entry_cost: np.ndarray,
    jumping: np.ndarray,
    jump_from: np.ndarray,
    jump_cost: np.ndarray,
    moves: np.ndarray,
    path: np.ndarray,
    previous: np.ndarray,
    current: np.ndarray,
) -> None:
    """Fill `path` with the best states. `moves`, `previous` and `current` are working space."""
    frames, states = moves.shape
    for state in range(2):  # the opening pause is optional
        previous[state] = scores[0, model[state]]
    for frame in range(1, frames):
        # Three loops with no branch, of which the first is compiled to vector instructions.
        here, chosen = scores[frame], moves[frame]
        current[0] = previous[0]
        for state in range(1, states):
            stay, advance = previous[state], previous[state - 1] - entry_cost[state]
            current[state], chosen[state] = max(stay, advance), advance > stay
        for state in jumping:
            best, jump = current[state], previous[jump_from[state]] - jump_cost[state]
            current[state], chosen[state] = max(best, jump), _JUMP if jump > best else chosen[state]
        for state in range(states):
            current[state] += here[model[state]]
        previous, current = current, previous
    state = states - 1 if previous[states - 1] > previous[states - 2] else states - 2
    for frame in range(frames - 1, -1, -1):
        path[frame] = state
        move = moves[frame, state]
        state = jump_from[state] if move == _JUMP else state - move


def best_path(graph: StateGraph, scores: np.ndarray) -> np.ndarray:
    """Return the `[frames]` states of the likeliest path, from `[frames, models]` scores."""
    frames, states = len(scores), len(graph.model)
    path, model = np.empty(frames, dtype=np.int64), graph.model
    if graph.window is not None:
        frame = np.arange(frames)[:, None]
        outside = (frame < graph.window[:, 0]) | (frame >= graph.window[:, 1])
        scores = np.ascontiguousarray(scores[:, model] - np.float32(_OUTSIDE_WINDOW_COST) * outside)
        model = np.arange(states)
    # Arrays are made out here because that halves numba's compile time.
    _viterbi(
        scores,
        model.astype(np.uint32),  # a signed index would be checked for wrapping round
        graph.entry_cost.astype(np.float64),
        np.flatnonzero(graph.jump_from >= 0).astype(np.uint32),
        graph.jump_from,
        graph.jump_cost.astype(np.float64),
        np.zeros((frames, states), dtype=np.int8),
        path,
        np.full(states, -np.inf),
        np.full(states, -np.inf),
    )
    return path
