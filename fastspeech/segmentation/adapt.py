"""Phone models, adapted from synthetic speech to the reader by matching and refitting in turn."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from tqdm import tqdm

from fastspeech.alignment.aligner import lda_axes
from fastspeech.alignment.gmm import Mixtures, expand, log_likelihoods
from fastspeech.alignment.hmm import SILENCE, STATES_PER_PHONE
from fastspeech.segmentation.bootstrap import synthetic_examples
from fastspeech.segmentation.features import Chunk, FeatureStore, LabelledFrames
from fastspeech.segmentation.script import Script
from fastspeech.segmentation.search import OFF_COST, QUIET_DB, align_chunk

FOLDS = 5
_PROJECTED_SIZE = 40
_SYNTHETIC_FEATURES = np.r_[:8, 13:21]  # eSpeak NG's finer detail is not like a person's
_RIDGE = 30.0
_RIVAL_PERCENTILE = 15  # of the models: a wrong text loses half of what that model does
_MAX_FRAME_LOSS = 4.0  # a click must not outweigh a word


class PhoneModels:
    """Gaussian mixtures of each phone's states, fitted once for each fold of the chunks.

    A model that has learnt a wrong text confirms it, so no chunk is scored by models that were
    fitted to it.
    """

    def __init__(
        self,
        models: int,
        synthetic: LabelledFrames,
        folds: Sequence[LabelledFrames] = (),
        components: int = 1,
    ) -> None:
        """Fit `models` mixtures to `synthetic` speech, and to the reader's in `folds`."""
        if folds:
            synthetic = _mapped_to_reader(LabelledFrames.join(folds), synthetic, models)
        examples = LabelledFrames.join([synthetic, *folds])
        fold = np.arange(-1, len(folds)).repeat([len(part.labels) for part in (synthetic, *folds)])
        features, labels = examples.features, examples.labels
        self._mean = features.mean(axis=0)
        self._axes = np.diag(1 / (features.std(axis=0) + 1e-3))
        if folds:
            best_axes = lda_axes(self._project(features), labels)[:, -_PROJECTED_SIZE:]
            self._axes = self._axes @ best_axes
            self._axes /= self._project(features).std(axis=0) + 1e-3
        else:
            self._axes = self._axes[:, _SYNTHETIC_FEATURES]
        frames = expand(self._project(features))
        mixtures = Mixtures.flat(models, self._axes.shape[1])
        for count in range(1, components + 1):
            mixtures = mixtures.refit(frames, labels, count)
        masks = [fold != held_out for held_out in range(len(folds))]
        fitted = [mixtures.refit(frames[mask], labels[mask], components) for mask in masks]
        fitted = fitted or [mixtures]
        if components == 1:  # a sound with a wide variance would take every doubtful frame
            for fit in fitted:
                fit.variances[:] = fit.variances.mean(axis=1, keepdims=True)
        self._forms = [fit.linear_form() for fit in fitted]

    def scores(self, features: np.ndarray, number: int) -> np.ndarray:
        """Return `[frames, models]` for the chunk with this `number`, on the scale of `search`."""
        form = self._forms[number % len(self._forms)]
        scores = log_likelihoods(expand(self._project(features)), form)
        scores -= scores.max(axis=1, keepdims=True)
        sounding = scores[scores[:, SILENCE] < 0][::4]
        unit = 1.0
        if len(sounding):
            unit = -np.percentile(sounding, 100 - _RIVAL_PERCENTILE, axis=1).mean()
        return np.maximum(scores / np.float32(unit / 2 + 1e-6), np.float32(-_MAX_FRAME_LOSS))

    def _project(self, features: np.ndarray) -> np.ndarray:
        return (features - self._mean) @ self._axes


def _mapped_to_reader(
    reader: LabelledFrames, synthetic: LabelledFrames, models: int
) -> LabelledFrames:
    """Return the synthetic frames moved towards the reader's voice.

    A linear map is fitted to the sounds that both have, and gives a guess at the others.
    """
    reader_means, reader_counts = _means(reader, models)
    synthetic_means, synthetic_counts = _means(synthetic, models)
    weights = np.sqrt(
        reader_counts / (reader_counts + 20) * synthetic_counts / (synthetic_counts + 2)
    )[:, None]
    inputs = np.column_stack(
        [synthetic_means / synthetic.features.std(axis=0), np.full(models, 10)]
    )
    ridge = _RIDGE * np.eye(inputs.shape[1])
    weighted = weights * inputs
    mapping = np.linalg.solve(
        weighted.T @ weighted + ridge, weighted.T @ (weights * (reader_means - synthetic_means))
    )
    return LabelledFrames(
        synthetic.features + (inputs @ mapping).astype(np.float32)[synthetic.labels],
        synthetic.labels,
    )


def _means(examples: LabelledFrames, models: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each model's mean features, and its number of frames."""
    counts = np.bincount(examples.labels, minlength=models)
    sums = np.stack(
        [np.bincount(examples.labels, column, models) for column in examples.features.T], 1
    )
    return sums / np.maximum(counts, 1)[:, None], counts


@dataclass(frozen=True)
class _Pass:
    """One round of matching a sample of the chunks and refitting the models."""

    frames: int  # about so many are matched
    off_cost: float  # high at first, when even the right text fits badly
    components: int
    tries: int = 1  # it is repeated while few chunks are found


_PASSES = (
    _Pass(50_000, 1.4, 1),
    _Pass(50_000, 1.2, 1, tries=6),
    _Pass(50_000, 1.0, 1),
    _Pass(50_000, 0.8, 2),
    _Pass(150_000, OFF_COST, 4),
    _Pass(150_000, OFF_COST, 8),
)
_ENOUGH_IN_ORDER = 0.6  # of the sampled chunks: a pass that finds so many is not repeated
_GROUP_SIZE = 4  # consecutive chunks that are sampled together
_SYNTHETIC_STEP = 4  # every so many synthetic frames stay, for sounds that the reader lacks
_MIN_MATCHED = 50  # frames
_CONFIDENT_LOSS = 0.5  # below this, a chunk's place in the script is not searched for again


@dataclass(frozen=True)
class _ChunkMatch:
    words: np.ndarray  # each once, in order of their numbers
    loss: float
    examples: LabelledFrames


def adapt(
    store: FeatureStore, script: Script, words: Sequence[range], pool: Executor
) -> PhoneModels:
    """Return models of the reader's voice. `words` gives each recording's part of the script."""
    words = list(map(script.body, words))  # so the models are the same with a title and without
    chunks = [chunk for chunk in store.chunks if words[chunk.recording]]
    ranks = np.random.default_rng(0).permutation(len(store.chunks))
    chunks.sort(key=lambda chunk: ranks[chunk.number // _GROUP_SIZE])
    totals, places = np.cumsum([chunk.frames for chunk in chunks]), dict[int, int]()

    def sample(frames: int) -> list[Chunk]:
        return chunks[: np.searchsorted(totals, frames) + 1]

    speech = np.concatenate(
        [store.features(s)[store.levels(s) >= QUIET_DB] for s in sample(_PASSES[0].frames)]
    )
    texts = filter(None, dict.fromkeys(words))
    synthetic = synthetic_examples(script, texts, pool).spread_like(speech)
    models = PhoneModels(count := 1 + STATES_PER_PHONE * len(script.symbols), synthetic)
    synthetic = LabelledFrames(
        synthetic.features[::_SYNTHETIC_STEP], synthetic.labels[::_SYNTHETIC_STEP]
    )

    def match_chunk(chunk: Chunk, off_cost: float) -> _ChunkMatch:
        features, its_words = store.features(chunk), words[chunk.recording]
        scores, near = models.scores(features, chunk.number), places.get(chunk.number)
        near = script.word_at(its_words, chunk.seconds) if near is None else near
        found = align_chunk(
            scores, store.levels(chunk), script, its_words, near, off_cost, searches=1
        )
        said = found.word >= 0
        loss = float(found.loss[said].mean()) if said.sum() >= _MIN_MATCHED else np.inf
        known = said | found.silent
        return _ChunkMatch(
            np.unique(found.word[said]), loss, LabelledFrames(features[known], found.model[known])
        )

    for step in tqdm(_PASSES, desc="Learning the voice", unit="pass"):
        chosen = sample(step.frames)
        for _ in range(step.tries):
            results = pool.map(match_chunk, chosen, repeat(step.off_cost))
            matched = {s.number: found for s, found in zip(chosen, results, strict=True)}
            agreed = _in_order(matched)
            trusted = _trusted(matched, agreed, step.off_cost)
            places = {
                n: int(matched[n].words[0]) for n in trusted if matched[n].loss < _CONFIDENT_LOSS
            }
            folds = [
                LabelledFrames.join([matched[n].examples for n in trusted if n % FOLDS == fold])
                for fold in range(FOLDS)
            ]
            del matched
            models = PhoneModels(count, synthetic, folds, step.components)
            if len(agreed) >= _ENOUGH_IN_ORDER * len(chosen):
                break
    return models


def _in_order(matched: dict[int, _ChunkMatch]) -> set[int]:
    """Return the chunks that follow or lead a neighbour in the script, which is seldom chance."""
    agreed: set[int] = set()
    for number, match in matched.items():
        if (following := matched.get(number + 1)) and max(match.loss, following.loss) < np.inf:
            step = np.median(following.words) - np.median(match.words)
            if 0.6 < 2 * step / (len(match.words) + len(following.words)) < 1.6:
                agreed |= {number, number + 1}
    return agreed


def _trusted(matched: dict[int, _ChunkMatch], agreed: set[int], off_cost: float) -> list[int]:
    """Return the chunks to learn from: those in order, and any that fit as well as their best."""
    losses = {number: match.loss for number, match in matched.items() if match.loss < off_cost}
    typical_losses = [losses[number] for number in (agreed & losses.keys()) or losses]
    bar = np.percentile(typical_losses or [0.0], 25 if agreed else 50)
    return [number for number, loss in losses.items() if number in agreed or loss <= bar]
