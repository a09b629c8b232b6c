"""Models of a reader's sounds, which never score the speech that they were fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastspeech.alignment.aligner import decorrelation
from fastspeech.alignment.gmm import Mixtures, expand, log_likelihoods
from fastspeech.alignment.hmm import SILENCE
from fastspeech.segmentation.tape import FEATURES

FOLDS = 5
_AXES = 40
_ROBOT_FEATURES = np.r_[:8, 13:21]  # the finer detail of its speech is nothing like a person's
_RIDGE = 30.0
_RIVAL = 15  # a percentile of the models: a wrong text loses half of what that one does
_WORST = 4.0  # the most that one frame can lose: a click must not outweigh a word


@dataclass(frozen=True)
class Examples:
    features: np.ndarray  # [frames, FEATURES]
    owners: np.ndarray  # [frames]: each one's emission model

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(
            np.concatenate([np.zeros((0, FEATURES), np.float32), *(p.features for p in parts)]),
            np.concatenate([np.zeros(0, int), *(p.owners for p in parts)]),
        )

    def spread_like(self, speech: np.ndarray) -> "Examples":
        """With the mean and deviation that these `[frames, FEATURES]` have, outside the pauses."""
        own = self.features[self.owners != SILENCE]
        standard = (self.features - own.mean(axis=0)) / own.std(axis=0)
        return Examples(standard * (speech.std(axis=0) + 1e-2) + speech.mean(axis=0), self.owners)


class PhoneModels:
    """A model that has learnt a wrong text confirms it, so each fold is scored without its own."""

    def __init__(
        self, models: int, seed: Examples, folds: Sequence[Examples] = (), components: int = 1
    ) -> None:
        """`seed` is synthetic speech, and `folds` the reader's."""
        if folds:
            seed = _in_the_voice_of(Examples.join(folds), seed, models)
        examples = Examples.join([seed, *folds])
        fold = np.arange(-1, len(folds)).repeat([len(part.owners) for part in (seed, *folds)])
        features, owners = examples.features, examples.owners
        self._mean = features.mean(axis=0)
        self._axes = np.diag(1 / (features.std(axis=0) + 1e-3))
        if folds:
            self._axes = self._axes @ decorrelation(self._project(features), owners)[:, -_AXES:]
            self._axes /= self._project(features).std(axis=0) + 1e-3
        else:
            self._axes = self._axes[:, _ROBOT_FEATURES]
        frames = expand(self._project(features))
        mixtures = Mixtures.flat(models, self._axes.shape[1])
        for count in range(1, components + 1):
            mixtures = mixtures.refit(frames, owners, count)
        kept = [fold != own for own in range(len(folds))]
        fitted = [mixtures.refit(frames[own], owners[own], components) for own in kept] or [
            mixtures
        ]
        if components == 1:  # a sound with a wide variance would take every doubtful frame
            for each in fitted:
                each.variances[:] = each.variances.mean(axis=1, keepdims=True)
        self._forms = [each.linear_form() for each in fitted]

    def scores(self, features: np.ndarray, number: int) -> np.ndarray:
        """`[frames, models]` of the stretch with this `number`, on the scale of `search`."""
        form = self._forms[number % len(self._forms)]
        scores = log_likelihoods(expand(self._project(features)), form)
        scores -= scores.max(axis=1, keepdims=True)
        sounding = scores[scores[:, SILENCE] < 0][::4]
        unit = -np.percentile(sounding, 100 - _RIVAL, axis=1).mean() if len(sounding) else 1.0
        return np.maximum(scores / np.float32(unit / 2 + 1e-6), np.float32(-_WORST))

    def _project(self, features: np.ndarray) -> np.ndarray:
        return (features - self._mean) @ self._axes


def _in_the_voice_of(reader: Examples, seed: Examples, models: int) -> Examples:
    """Moved as a linear map moves the models that both have, which is a guess at the others."""
    (ours, heard), (theirs, known) = _means(reader, models), _means(seed, models)
    weights = np.sqrt(heard / (heard + 20) * known / (known + 2))[:, None]
    inputs = np.column_stack([theirs / seed.features.std(axis=0), np.full(models, 10)])
    ridge = _RIDGE * np.eye(inputs.shape[1])
    weighted = weights * inputs
    mapping = np.linalg.solve(
        weighted.T @ weighted + ridge, weighted.T @ (weights * (ours - theirs))
    )
    return Examples(seed.features + (inputs @ mapping).astype(np.float32)[seed.owners], seed.owners)


def _means(examples: Examples, models: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(examples.owners, minlength=models)
    sums = np.stack([np.bincount(examples.owners, own, models) for own in examples.features.T], 1)
    return sums / np.maximum(counts, 1)[:, None], counts
