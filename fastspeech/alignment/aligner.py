"""Adapting the phone models to a corpus by Viterbi passes, and aligning a clip with them.

Each phone has three states. A state's score is that of a network which already knows speech, plus
that of a mixture of Gaussians which is fitted to the corpus, over cepstra that are projected on
their linear discriminant axes. A pause may follow any word, and is likelier at punctuation.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.linalg
from tqdm import tqdm

from fastspeech.alignment import network
from fastspeech.alignment.durations import evened_out, usual_lengths
from fastspeech.alignment.gmm import Mixtures, expand, log_likelihoods
from fastspeech.alignment.hmm import (
    SILENCE,
    STATES_PER_PHONE,
    Graph,
    best_path,
    build_graph,
    number_models,
)
from fastspeech.text.languages import family
from fastspeech.text.phones import NO_WORD, PAUSE, PAUSES, Phone

_CEPSTRA = 13
_PRIOR_FRAMES = 200  # of the corpus's timbre, in each clip's
_ENOUGH_FRAMES = 50_000  # ten minutes: with fewer, the mixtures learn a wrong transcript by heart
_PRIOR_LOSS = 100.0  # added to what a reversed transcript loses: one word's doubt is mostly chance
_WIDE_BANDS = 8
_FAINT = -1.5  # 13 dB below the timbre in every one of those
_FAINT_BONUS = 2.6
_NETWORK_SCALE = 2.0  # which puts its scores on the scale of the graph's costs


class _Recipe(NamedTuple):
    network: float  # the weight of its scores
    mixtures: float
    passes: tuple[int, ...]  # the Gaussians of a mixture in each
    decorrelate_at: tuple[int, ...]  # passes


_ENGLISH = _Recipe(_NETWORK_SCALE, 0.25, (1, 1, 1, 2, 2, 4), (0,))
_OTHERS = _Recipe(0.5, 1.0, (1,) * 8 + (2,) * 3 + (4,) * 3 + (8,) * 3, (0, 3, 6))


@dataclass(frozen=True)
class Utterance:
    mel: np.ndarray  # [frames, bands]
    phones: tuple[Phone, ...]
    windows: np.ndarray | None = None  # [words, 2]: each word's first frame and one past its last


@dataclass(frozen=True)
class Alignment:
    phones: tuple[Phone, ...]  # the transcript's, and the pauses found between its words
    durations: np.ndarray  # [phones] in frames, adding up to the clip's; only a pause can be 0
    misfit: float  # log likelihood a frame lost by following the transcript
    doubt: float  # that, as a share of what the transcript loses backwards: near 1 if it is wrong


def cepstra(mel: np.ndarray) -> np.ndarray:
    """`[frames, 3 * _CEPSTRA]`: cepstra with their first and second differences."""
    static = scipy.fft.dct(mel.astype(np.float32), norm="ortho")[:, :_CEPSTRA]
    static[:, 0] -= np.percentile(static[:, 0], 90)  # the recording level says nothing of phones
    first = np.gradient(static, axis=0)
    return np.hstack([static, first, np.gradient(first, axis=0)])


def _backwards(phones: Sequence[Phone]) -> list[Phone]:
    """Return the same sounds in an order in which nobody said them."""
    last = max(phone.word for phone in phones)
    inner = [p if p.word == NO_WORD else replace(p, word=last - p.word) for p in phones[1:-1]]
    return [phones[0], *reversed(inner), phones[-1]]


def _loss(graph: Graph, scores: np.ndarray, path: np.ndarray) -> float:
    """Return how much less likely this path is than the best state of each frame."""
    return float((scores.max(axis=1) - scores[np.arange(len(path)), graph.model[path]]).sum())


def _sounds_in(owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first model and the length of each sound in these frames' models."""
    sound = (owners - 1) // STATES_PER_PHONE
    starts = np.flatnonzero((np.diff(sound, prepend=-2) != 0) | (np.diff(owners, prepend=0) < 0))
    is_sound = owners[starts] != SILENCE
    return owners[starts][is_sound], np.diff(starts, append=len(owners))[is_sound]


def _movable(graph: Graph, said: np.ndarray, utterance: Utterance) -> np.ndarray:
    """Return the places in `said` of the sounds before sounds, unless a TextGrid parts them."""
    words = np.array([graph.phones[index].word for index in said])
    between_sounds = (words[:-1] != NO_WORD) & (words[1:] != NO_WORD)
    return np.flatnonzero(
        between_sounds & ((words[:-1] == words[1:]) | (utterance.windows is None))
    )


def _with_own_models(graph: Graph) -> tuple[Graph, np.ndarray]:
    """The graph with its models numbered among themselves, and those models: no other is scored."""
    models, numbers = np.unique(graph.model, return_inverse=True)
    return replace(graph, model=numbers), models


def decorrelation(features: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The linear discriminant axes, along which diagonal Gaussians fit the models best."""
    sums = np.stack([np.bincount(owners, column) for column in features.T], axis=1)
    means = sums / np.maximum(np.bincount(owners), 1)[:, None]
    ridge = 1e-4 * np.eye(features.shape[1])
    within = np.cov((features - means[owners]).T) + ridge
    return scipy.linalg.eigh(np.cov(features.T) + ridge, within)[1].astype(np.float32)


class Aligner:
    def __init__(
        self, symbols: Iterable[str], language: str, sample: Sequence[Utterance], pool: Executor
    ) -> None:
        """Fit models of `symbols` to `sample`. The result does not depend on the pool's size."""
        sounds = sorted(set(symbols) - set(PAUSES))
        self._models, self._states = number_models(sounds), network.states_of(sounds)
        self._timbre = np.mean([network.timbre(utterance.mel) for utterance in sample], axis=0)
        is_english = family(language) == "en"
        self._recipe = recipe = _ENGLISH if is_english else _OTHERS
        ends = np.cumsum([len(utterance.mel) for utterance in sample])
        self._mixtures_judge = not is_english and ends[-1] >= _ENOUGH_FRAMES

        features = np.concatenate([cepstra(utterance.mel) for utterance in sample])
        self._mean = features.mean(axis=0)
        self._axes = np.diag(1 / (features.std(axis=0) + 1e-3))
        frames = self._project(features)
        graphs, models, heard, owners = zip(*pool.map(self._start, sample), strict=True)
        for number, components in enumerate(tqdm(recipe.passes, "Fitting aligner", unit="pass")):
            joined = np.concatenate(owners)
            if number in recipe.decorrelate_at:
                self._axes = self._axes @ decorrelation(frames[:, : len(self._mean)], joined)
                frames = self._project(features)
                mixtures = Mixtures.flat(len(self._states), len(self._mean))
            mixtures = mixtures.refit(frames, joined, components)
            self._form = mixtures.linear_form()
            if number < len(recipe.passes) - 1:
                clips = np.split(frames, ends[:-1])
                owners = tuple(pool.map(self._owners, clips, graphs, models, heard))
        self._usual = usual_lengths(*_sounds_in(joined), len(self._states))

    def align(self, utterance: Utterance) -> Alignment:
        graph = build_graph(utterance.phones, self._models, utterance.windows)
        heard = self._hear(utterance.mel)
        scores = self._scores(heard, self._project(cepstra(utterance.mel)), self._form)
        path = best_path(graph, scores)
        durations = np.bincount(graph.phone[path], minlength=len(graph.phones))
        firsts = np.array([self._models.get(phone.symbol, SILENCE) for phone in graph.phones])
        said = np.flatnonzero(durations)
        durations[said] = evened_out(
            durations[said], firsts[said], _movable(graph, said, utterance), scores, self._usual
        )
        # An unmarked pause stays only if it was heard, or if it closes the clip.
        keep = [
            i for i, phone in enumerate(graph.phones[:-1]) if durations[i] or phone.symbol != PAUSE
        ]
        keep.append(len(durations) - 1)

        judged = scores if self._mixtures_judge else _NETWORK_SCALE * heard
        lost = _loss(graph, judged, path if self._mixtures_judge else best_path(graph, judged))
        wrong = build_graph(_backwards(utterance.phones), self._models)
        doubt = lost / (_loss(wrong, judged, best_path(wrong, judged)) + _PRIOR_LOSS)
        phones = tuple(graph.phones[i] for i in keep)
        return Alignment(phones, durations[keep], lost / len(path), doubt)

    def _hear(self, mel: np.ndarray) -> np.ndarray:
        """Return the network's `[frames, models]` scores."""
        share = len(mel) / (len(mel) + _PRIOR_FRAMES)
        timbre = share * network.timbre(mel) + (1 - share) * self._timbre
        scores = network.state_scores(network.inputs(mel, timbre))[:, self._states]
        # In a quiet room, the network hears a word's last sound long after it has died away.
        loudest = (mel - self._timbre).reshape(len(mel), _WIDE_BANDS, -1).mean(axis=2).max(axis=1)
        scores[loudest < _FAINT, SILENCE] += _FAINT_BONUS
        return scores

    def _start(self, utterance: Utterance) -> tuple[Graph, np.ndarray, np.ndarray, np.ndarray]:
        """Return its graph, the models in that, their scores, and each frame's likeliest model."""
        graph = build_graph(utterance.phones, self._models, utterance.windows)
        graph, models = _with_own_models(graph)
        heard = self._hear(utterance.mel).take(models, axis=1)
        return graph, models, heard, models[graph.model[best_path(graph, _NETWORK_SCALE * heard)]]

    def _project(self, features: np.ndarray) -> np.ndarray:
        return expand((features - self._mean) @ self._axes)

    def _scores(self, heard: np.ndarray, frames: np.ndarray, form: np.ndarray) -> np.ndarray:
        return self._recipe.network * heard + self._recipe.mixtures * log_likelihoods(frames, form)

    def _owners(
        self, frames: np.ndarray, graph: Graph, models: np.ndarray, heard: np.ndarray
    ) -> np.ndarray:
        scores = self._scores(heard, frames, self._form.take(models, axis=1))
        return models[graph.model[best_path(graph, scores)]]
