"""Gaussian mixtures with diagonal covariance, one for each emission model, scored all at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

_FRAMES_PER_COMPONENT = 40
_PRIOR_FRAMES = 10.0  # how strongly a variance is drawn to the average of all models


@dataclass(frozen=True)
class Mixtures:
    """One diagonal Gaussian mixture for each emission model."""

    log_weights: np.ndarray  # [components, models], -inf for a component not in use
    means: np.ndarray  # [components, models, features]
    variances: np.ndarray  # [components, models, features]

    @classmethod
    def flat(cls, models: int, features: int) -> "Mixtures":
        """Return a flat start: one standard normal component for each model."""
        shape = (1, models, features)
        return cls(np.zeros(shape[:2]), np.zeros(shape), np.ones(shape))

    def linear_form(self) -> np.ndarray:
        """Return the weights that turn `expand(features)` into each component's log density.

        Their shape is `[components, models, 2 * features + 1]`.
        """
        precision = 1 / self.variances
        spread = (self.means**2 * precision + np.log(self.variances)).sum(axis=-1)
        constant = np.maximum(self.log_weights, -1e4) - 0.5 * spread
        terms = [self.means * precision, -0.5 * precision, constant[..., None]]
        return np.concatenate(terms, axis=-1).astype(np.float32)

    def refit(
        self,
        frames: np.ndarray,
        labels: np.ndarray,
        components: int,
        each: Callable[..., Iterable[Any]] = map,
    ) -> "Mixtures":
        """Return the mixtures after one step of expectation-maximisation.

        `frames` come from `expand`, and `labels` gives each frame's emission model. `each` is
        `map`, or that of a pool.
        """
        _, models, features = self.means.shape
        form = self.linear_form()
        sums = np.zeros((components, models, frames.shape[1]))
        order = np.argsort(labels, kind="stable")
        ends = np.bincount(labels, minlength=models).cumsum()

        def add_up(model: int, rows: np.ndarray) -> None:
            if len(rows):
                assigned = frames[rows]
                wanted = min(components, max(1, len(rows) // _FRAMES_PER_COMPONENT))
                likeliest = (assigned @ form[:, model].T).argmax(axis=1)
                chosen = _split_largest(likeliest, assigned[:, :features], wanted)
                sums[:, model] = np.eye(components, dtype=np.float32)[chosen].T @ assigned

        list(each(add_up, range(models), np.split(order, ends)))
        counts = sums[..., -1:]
        means = sums[..., :features] / (counts + 1e-3)
        scatter = np.maximum(sums[..., features:-1] - counts * means**2, 0)
        average = scatter.sum(axis=(0, 1)) / counts.sum() + 1e-3
        variances = (scatter + _PRIOR_FRAMES * average) / (counts + _PRIOR_FRAMES)
        shares = counts[..., 0].copy()
        unseen = shares.sum(axis=0) == 0  # these keep the density of speech at large
        shares[0, unseen], variances[0, unseen] = 1, 1
        with np.errstate(divide="ignore"):
            return Mixtures(np.log(shares / shares.sum(axis=0)), means, variances)


def expand(features: np.ndarray) -> np.ndarray:
    """Append their squares and a one to `[frames, n]` features, giving `[frames, 2n + 1]`."""
    return np.hstack([features, features**2, np.ones((len(features), 1))], dtype=np.float32)


def log_likelihoods(frames: np.ndarray, form: np.ndarray) -> np.ndarray:
    """Return the `[frames, models]` scores of expanded frames under a `linear_form`.

    A model's best component stands for the mixture: as good as the sum, with no `exp`.
    """
    scores = frames @ form.reshape(-1, form.shape[-1]).T
    return scores.reshape(len(frames), *form.shape[:2]).max(axis=1)


def _split_largest(chosen: np.ndarray, features: np.ndarray, wanted: int) -> np.ndarray:
    """Give an empty component half of the largest one's frames, cut along the widest feature."""
    counts = np.bincount(chosen, minlength=wanted)
    if np.count_nonzero(counts) < wanted:
        rows = np.flatnonzero(chosen == counts.argmax())
        widest = features[rows, features[rows].var(axis=0).argmax()]
        chosen[rows[widest > np.median(widest)]] = counts.argmin()
    return chosen
