"""A duration prior, which moves the boundaries between phones towards their usual lengths.

A Markov model has no idea of length. So where two sounds are alike, as the closures in "book
printed" are, it may give one of them nearly all the frames of both.
"""

from collections.abc import Sequence

import numpy as np

from fastspeech.alignment.hmm import STATES_PER_PHONE

_DURATION_WEIGHT = 45.0  # of a squared error in log frames
_PRIOR_COUNT = 3  # how often the mean of all phones is counted in each phone's own
_MIN_FRAMES = 2
_MAX_PAIR_FRAMES = 64  # two phones that last longer together are left alone


def mean_log_durations(first_models: np.ndarray, durations: np.ndarray, models: int) -> np.ndarray:
    """Return each phone's mean log duration, indexed by the phone's first emission model."""
    logs = np.log(durations)
    totals = np.bincount(first_models, logs, models)
    counts = np.bincount(first_models, minlength=models)
    return (totals + _PRIOR_COUNT * logs.mean()) / (counts + _PRIOR_COUNT)


def refine_boundaries(
    durations: np.ndarray,
    first_models: np.ndarray,
    movable: np.ndarray,
    scores: np.ndarray,
    means: np.ndarray,
) -> np.ndarray:
    """Return the `[phones]` durations that best fit both the frames and the usual lengths.

    `first_models` has each phone's first emission model, and `movable` the phones whose ends may
    move. `scores` is `[frames, models]`, and `means` comes from `mean_log_durations`.
    """
    edges, step = np.append(0, durations.cumsum()), np.arange(_MAX_PAIR_FRAMES)
    for parity in (0, 1):  # neighbours share a phone, so they cannot move at once
        left = movable[movable % 2 == parity]
        left = left[edges[left + 2] - edges[left] <= _MAX_PAIR_FRAMES]
        start, end = edges[left, None], edges[left + 2, None]
        states = range(STATES_PER_PHONE)
        forwards = [
            scores[np.minimum(start + step, end - 1), first_models[left, None] + s] for s in states
        ]
        backwards = [
            scores[np.maximum(end - 1 - step, start), first_models[left + 1, None] + s]
            for s in states
        ]
        left_frames, right_frames = step + 1, np.maximum(end - start - step - 1, 1)
        right_totals = np.take_along_axis(_best_totals(backwards[::-1]), right_frames - 1, 1)
        total = _best_totals(forwards) + right_totals
        for frames, phones in ((left_frames, left), (right_frames, left + 1)):
            total -= _DURATION_WEIGHT * (np.log(frames) - means[first_models[phones, None]]) ** 2
        total[(left_frames < _MIN_FRAMES) | (right_frames < _MIN_FRAMES)] = -np.inf
        edges[left + 1] = edges[left] + left_frames[total.argmax(axis=1)]
    return np.diff(edges)


def _best_totals(states: Sequence[np.ndarray]) -> np.ndarray:
    """Return the score of the best path through `states` that ends at each frame.

    Each state's scores, and the result, are `[phones, frames]`.
    """
    total = states[0].cumsum(axis=1)
    for scores in states[1:]:
        sums = scores.cumsum(axis=1)
        entering = np.maximum.accumulate(total - sums, axis=1)
        total = sums + np.hstack([entering[:, :1], entering[:, :-1]])
    return total
