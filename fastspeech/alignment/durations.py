"""Moving the boundaries between sounds towards the lengths that are usual for them.

A Markov model has no idea of length. So where two sounds are alike, as the closures in "book
printed" are, it may give one of them nearly all the frames of both.
"""

from collections.abc import Sequence

import numpy as np

from fastspeech.alignment.hmm import STATES_PER_PHONE

_WEIGHT = 45.0  # of a squared error in log frames
_PRIOR_USES = 3  # of the average sound's length, counted among each sound's own
_SHORTEST, _LONGEST_PAIR = 2, 64  # frames


def usual_lengths(firsts: np.ndarray, durations: np.ndarray, models: int) -> np.ndarray:
    """Return the mean log length of the sounds with each first emission model."""
    logs = np.log(durations)
    totals, uses = np.bincount(firsts, logs, models), np.bincount(firsts, minlength=models)
    return (totals + _PRIOR_USES * logs.mean()) / (uses + _PRIOR_USES)


def evened_out(
    durations: np.ndarray,
    firsts: np.ndarray,
    movable: np.ndarray,
    scores: np.ndarray,
    usual: np.ndarray,
) -> np.ndarray:
    """Return new `[phones]` durations, from `[frames, models]` scores.

    `firsts` has each phone's first emission model, and `movable` the phones whose ends may move.
    """
    edges, step = np.append(0, durations.cumsum()), np.arange(_LONGEST_PAIR)
    for parity in (0, 1):  # neighbours share a phone, so they cannot move at once
        left = movable[movable % 2 == parity]
        left = left[edges[left + 2] - edges[left] <= _LONGEST_PAIR]
        start, end = edges[left, None], edges[left + 2, None]
        states = range(STATES_PER_PHONE)
        forwards = [
            scores[np.minimum(start + step, end - 1), firsts[left, None] + s] for s in states
        ]
        backwards = [
            scores[np.maximum(end - 1 - step, start), firsts[left + 1, None] + s] for s in states
        ]
        own, other = step + 1, np.maximum(end - start - step - 1, 1)  # frames of each
        total = _best_totals(forwards) + np.take_along_axis(
            _best_totals(backwards[::-1]), other - 1, 1
        )
        total -= _WEIGHT * (np.log(own) - usual[firsts[left, None]]) ** 2
        total -= _WEIGHT * (np.log(other) - usual[firsts[left + 1, None]]) ** 2
        total[(own < _SHORTEST) | (other < _SHORTEST)] = -np.inf
        edges[left + 1] = edges[left] + own[total.argmax(axis=1)]
    return np.diff(edges)


def _best_totals(states: Sequence[np.ndarray]) -> np.ndarray:
    """Return the best score of a path through these `[phones, frames]` that ends at each frame."""
    total = states[0].cumsum(axis=1)
    for scores in states[1:]:
        sums = scores.cumsum(axis=1)
        entering = np.maximum.accumulate(total - sums, axis=1)
        total = sums + np.hstack([entering[:, :1], entering[:, :-1]])
    return total
