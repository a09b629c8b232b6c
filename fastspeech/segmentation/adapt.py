"""Models of a reader's sounds, which never score the speech that they were fitted to."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from tqdm import tqdm

from fastspeech.alignment.aligner import decorrelation
from fastspeech.alignment.gmm import Mixtures, expand, log_likelihoods
from fastspeech.alignment.hmm import SILENCE, STATES_PER_PHONE
from fastspeech.segmentation.bootstrap import synthetic_examples
from fastspeech.segmentation.features import Chunk, FeatureStore, LabelledFrames
from fastspeech.segmentation.script import Script
from fastspeech.segmentation.search import OFF_COST, QUIET_DB, align_chunk

FOLDS = 5
_AXES = 40
_SYNTHETIC_FEATURES = np.r_[:8, 13:21]  # the finer detail of its speech is nothing like a person's
_RIDGE = 30.0
_RIVAL = 15  # a percentile of the models: a wrong text loses half of what that one does
_WORST = 4.0  # the most that one frame can lose: a click must not outweigh a word


class PhoneModels:
    """A model that has learnt a wrong text confirms it, so each fold is scored without its own."""

    def __init__(
        self,
        models: int,
        seed: LabelledFrames,
        folds: Sequence[LabelledFrames] = (),
        components: int = 1,
    ) -> None:
        """`seed` is synthetic speech, and `folds` the reader's."""
        if folds:
            seed = _in_the_voice_of(LabelledFrames.join(folds), seed, models)
        examples = LabelledFrames.join([seed, *folds])
        fold = np.arange(-1, len(folds)).repeat([len(part.owners) for part in (seed, *folds)])
        features, owners = examples.features, examples.owners
        self._mean = features.mean(axis=0)
        self._axes = np.diag(1 / (features.std(axis=0) + 1e-3))
        if folds:
            self._axes = self._axes @ decorrelation(self._project(features), owners)[:, -_AXES:]
            self._axes /= self._project(features).std(axis=0) + 1e-3
        else:
            self._axes = self._axes[:, _SYNTHETIC_FEATURES]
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


def _in_the_voice_of(reader: LabelledFrames, seed: LabelledFrames, models: int) -> LabelledFrames:
    """Moved as a linear map moves the models that both have, which is a guess at the others."""
    (ours, heard), (theirs, known) = _means(reader, models), _means(seed, models)
    weights = np.sqrt(heard / (heard + 20) * known / (known + 2))[:, None]
    inputs = np.column_stack([theirs / seed.features.std(axis=0), np.full(models, 10)])
    ridge = _RIDGE * np.eye(inputs.shape[1])
    weighted = weights * inputs
    mapping = np.linalg.solve(
        weighted.T @ weighted + ridge, weighted.T @ (weights * (ours - theirs))
    )
    return LabelledFrames(
        seed.features + (inputs @ mapping).astype(np.float32)[seed.owners], seed.owners
    )


def _means(examples: LabelledFrames, models: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(examples.owners, minlength=models)
    sums = np.stack([np.bincount(examples.owners, own, models) for own in examples.features.T], 1)
    return sums / np.maximum(counts, 1)[:, None], counts


@dataclass(frozen=True)
class _Pass:
    frames: int  # about so many are matched
    off_cost: float  # high at first, when even the right text fits badly
    components: int
    tries: int = 1  # it is repeated while few stretches are found


_PASSES = (
    _Pass(50_000, 1.4, 1),
    _Pass(50_000, 1.2, 1, tries=6),
    _Pass(50_000, 1.0, 1),
    _Pass(50_000, 0.8, 2),
    _Pass(150_000, OFF_COST, 4),
    _Pass(150_000, OFF_COST, 8),
)
_MOST = 0.6
_IN_A_ROW = 4  # stretches of the sample
_SEED_STEP = 4  # every so many of the robot's frames stay, for the sounds that the reader lacks
_LEAST_MATCHED = 50  # frames
_SURE = 0.5  # a loss below which a stretch's place in the script is not searched for again


@dataclass(frozen=True)
class _Matched:
    words: np.ndarray  # each once, in order of their numbers
    loss: float
    examples: LabelledFrames


def adapt(
    store: FeatureStore, script: Script, words: Sequence[range], pool: Executor
) -> PhoneModels:
    """`words` gives each recording's part of the script."""
    words = list(map(script.body, words))  # so the models are the same with a title and without
    chunks = [chunk for chunk in store.chunks if words[chunk.recording]]
    ranks = np.random.default_rng(0).permutation(len(store.chunks))
    chunks.sort(key=lambda chunk: ranks[chunk.number // _IN_A_ROW])
    totals, places = np.cumsum([chunk.frames for chunk in chunks]), dict[int, int]()

    def sample(frames: int) -> list[Chunk]:
        return chunks[: np.searchsorted(totals, frames) + 1]

    speech = np.concatenate(
        [store.features(s)[store.levels(s) >= QUIET_DB] for s in sample(_PASSES[0].frames)]
    )
    robot = synthetic_examples(script, filter(None, dict.fromkeys(words)), pool).spread_like(speech)
    models = PhoneModels(count := 1 + STATES_PER_PHONE * len(script.symbols), robot)
    robot = LabelledFrames(robot.features[::_SEED_STEP], robot.owners[::_SEED_STEP])

    def examine(chunk: Chunk, off_cost: float) -> _Matched:
        features, own = store.features(chunk), words[chunk.recording]
        scores, near = models.scores(features, chunk.number), places.get(chunk.number)
        near = script.word_at(own, chunk.seconds) if near is None else near
        found = align_chunk(scores, store.levels(chunk), script, own, near, off_cost, searches=1)
        said = found.word >= 0
        loss = float(found.loss[said].mean()) if said.sum() >= _LEAST_MATCHED else np.inf
        known = said | found.silent
        return _Matched(
            np.unique(found.word[said]), loss, LabelledFrames(features[known], found.model[known])
        )

    for each in tqdm(_PASSES, desc="Learning the voice", unit="pass"):
        chosen = sample(each.frames)
        for _ in range(each.tries):
            results = pool.map(examine, chosen, repeat(each.off_cost))
            matched = {s.number: own for s, own in zip(chosen, results, strict=True)}
            agreed = _in_order(matched)
            trusted = _trusted(matched, agreed, each.off_cost)
            places = {n: int(matched[n].words[0]) for n in trusted if matched[n].loss < _SURE}
            folds = [
                LabelledFrames.join([matched[n].examples for n in trusted if n % FOLDS == fold])
                for fold in range(FOLDS)
            ]
            del matched
            models = PhoneModels(count, robot, folds, each.components)
            if len(agreed) >= _MOST * len(chosen):
                break
    return models


def _in_order(matched: dict[int, _Matched]) -> set[int]:
    """The stretches that follow or lead a neighbour in the script, which is seldom by chance."""
    agreed: set[int] = set()
    for number, own in matched.items():
        if (following := matched.get(number + 1)) and max(own.loss, following.loss) < np.inf:
            step = np.median(following.words) - np.median(own.words)
            if 0.6 < 2 * step / (len(own.words) + len(following.words)) < 1.6:
                agreed |= {number, number + 1}
    return agreed


def _trusted(matched: dict[int, _Matched], agreed: set[int], off_cost: float) -> list[int]:
    """Those in order, and those that fit as well as the best of them."""
    losses = {number: own.loss for number, own in matched.items() if own.loss < off_cost}
    usual = [losses[number] for number in (agreed & losses.keys()) or losses]
    bar = np.percentile(usual or [0.0], 25 if agreed else 50)
    return [number for number, loss in losses.items() if number in agreed or loss <= bar]
