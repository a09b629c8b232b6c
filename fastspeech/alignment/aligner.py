"""Forced alignment, with phone models that are adapted to the corpus by Viterbi training.

Each phone has three states. A state's score is that of a pretrained network, plus that of a mixture
of Gaussians which is fitted to the corpus, over cepstra that are projected on their linear
discriminant axes. A pause may follow any word, and is likelier at punctuation.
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
from fastspeech.alignment.durations import mean_log_durations, refine_boundaries
from fastspeech.alignment.gmm import Mixtures, expand, log_likelihoods
from fastspeech.alignment.hmm import (
    SILENCE,
    STATES_PER_PHONE,
    StateGraph,
    build_graph,
    number_models,
)
from fastspeech.alignment.viterbi import best_path
from fastspeech.common.languages import family
from fastspeech.text.phones import NO_WORD, PAUSE, PAUSES, Phone

_CEPSTRA = 13
_PRIOR_FRAMES = 200  # the weight of the corpus's timbre in each clip's own
_ENOUGH_FRAMES = 50_000  # ten minutes: with fewer, the mixtures learn a wrong transcript by heart
_PRIOR_COST = 100.0  # added to a reversed transcript's cost: one word's doubt is mostly chance
_WIDE_BANDS = 8
_FAINT = -1.5  # a frame 13 dB below the timbre in every wide band is faint
_FAINT_BONUS = 2.6  # added to silence's score in a faint frame
_NETWORK_SCALE = 2.0  # puts the network's scores on the scale of the graph's costs


class _Schedule(NamedTuple):
    """The weights of the two scores, and the passes that fit the mixtures."""

    network_weight: float
    mixture_weight: float
    components: tuple[int, ...]  # the Gaussians of a mixture, in each pass
    lda_passes: tuple[int, ...]  # the passes that begin by finding new discriminant axes


_ENGLISH = _Schedule(_NETWORK_SCALE, 0.25, (1, 1, 1, 2, 2, 4), (0,))
_OTHER_LANGUAGES = _Schedule(0.5, 1.0, (1,) * 8 + (2,) * 3 + (4,) * 3 + (8,) * 3, (0, 3, 6))


@dataclass(frozen=True)
class TranscribedMel:
    """A clip's log-mel and the phones of its transcript: the aligner's input."""

    mel: np.ndarray  # [frames, bands]
    phones: tuple[Phone, ...]
    windows: np.ndarray | None = None  # [words, 2]: each word's first frame and one past its last


@dataclass(frozen=True)
class Alignment:
    """The durations of a clip's phones, and how badly the transcript fits the audio."""

    phones: tuple[Phone, ...]  # the transcript's, and the pauses found between its words
    durations: np.ndarray  # [phones] in frames, adding up to the clip's; only a pause can be 0
    alignment_cost: float  # the log likelihood lost by following the transcript, per frame
    doubt: float  # that loss as a share of the reversed transcript's: near 1 for a wrong one


def cepstra(mel: np.ndarray) -> np.ndarray:
    """Return `[frames, 3 * _CEPSTRA]` cepstra with their first and second differences."""
    static = scipy.fft.dct(mel.astype(np.float32), norm="ortho")[:, :_CEPSTRA]
    static[:, 0] -= np.percentile(static[:, 0], 90)  # the recording level says nothing of phones
    first = np.gradient(static, axis=0)
    return np.hstack([static, first, np.gradient(first, axis=0)])


def _reversed(phones: Sequence[Phone]) -> list[Phone]:
    """Return the phones in reverse order, as a transcript that is sure to be wrong."""
    last = max(phone.word for phone in phones)
    inner = [p if p.word == NO_WORD else replace(p, word=last - p.word) for p in phones[1:-1]]
    return [phones[0], *reversed(inner), phones[-1]]


def _path_cost(graph: StateGraph, scores: np.ndarray, path: np.ndarray) -> float:
    """Return the log likelihood that `path` loses against the best state of each frame."""
    return float((scores.max(axis=1) - scores[np.arange(len(path)), graph.model[path]]).sum())


def _phone_durations(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first model and the duration of each sound, from each frame's emission model."""
    sound = (labels - 1) // STATES_PER_PHONE
    starts = np.flatnonzero((np.diff(sound, prepend=-2) != 0) | (np.diff(labels, prepend=0) < 0))
    is_sound = labels[starts] != SILENCE
    return labels[starts][is_sound], np.diff(starts, append=len(labels))[is_sound]


def _movable_boundaries(
    graph: StateGraph, present: np.ndarray, utterance: TranscribedMel
) -> np.ndarray:
    """Return the places in `present` of the sounds whose ends may move.

    An end stays where a pause follows, or where a TextGrid gives the boundary between two words.
    """
    words = np.array([graph.phones[index].word for index in present])
    between_sounds = (words[:-1] != NO_WORD) & (words[1:] != NO_WORD)
    unfixed = (words[:-1] == words[1:]) | (utterance.windows is None)
    return np.flatnonzero(between_sounds & unfixed)


def _renumber_models(graph: StateGraph) -> tuple[StateGraph, np.ndarray]:
    """Return the graph with only its own models numbered, and those models' former numbers."""
    models, numbers = np.unique(graph.model, return_inverse=True)
    return replace(graph, model=numbers), models


def lda_axes(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the linear discriminant axes, along which diagonal Gaussians fit the labels best."""
    sums = np.stack([np.bincount(labels, column) for column in features.T], axis=1)
    means = sums / np.maximum(np.bincount(labels), 1)[:, None]
    ridge = 1e-4 * np.eye(features.shape[1])
    within = np.cov((features - means[labels]).T) + ridge
    return scipy.linalg.eigh(np.cov(features.T) + ridge, within)[1].astype(np.float32)


class Aligner:
    """A forced aligner that is fitted to a sample of one corpus."""

    def __init__(
        self,
        symbols: Iterable[str],
        language: str,
        sample: Sequence[TranscribedMel],
        pool: Executor,
    ) -> None:
        """Fit models of `symbols` to `sample`. The result does not depend on the pool's size."""
        sounds = sorted(set(symbols) - set(PAUSES))
        self._models, self._states = number_models(sounds), network.states_of(sounds)
        mels = [utterance.mel for utterance in sample]
        self._timbre = np.mean([*pool.map(network.timbre, mels)], axis=0)
        is_english = family(language) == "en"
        self._schedule = schedule = _ENGLISH if is_english else _OTHER_LANGUAGES
        ends = np.cumsum([len(mel) for mel in mels])
        self._cost_uses_mixtures = not is_english and ends[-1] >= _ENOUGH_FRAMES

        features = np.concatenate([*pool.map(cepstra, mels)])
        self._mean = features.mean(axis=0)
        self._axes = np.diag(1 / (features.std(axis=0) + 1e-3))
        frames = self._project(features)
        self.sample_scores = list(pool.map(self._network_scores, mels))
        graphs, models, labels = zip(
            *pool.map(self._initial_alignment, sample, self.sample_scores), strict=True
        )
        passes = tqdm(schedule.components, "Fitting aligner", unit="pass")
        for number, components in enumerate(passes):
            joined = np.concatenate(labels)
            if number in schedule.lda_passes:
                self._axes = self._axes @ lda_axes(frames[:, : len(self._mean)], joined)
                frames = self._project(features)
                mixtures = Mixtures.flat(len(self._states), len(self._mean))
            mixtures = mixtures.refit(frames, joined, components, pool.map)
            self._form = mixtures.linear_form()
            if number < len(schedule.components) - 1:
                clips = np.split(frames, ends[:-1])
                labels = tuple(
                    pool.map(self._label_frames, clips, graphs, models, self.sample_scores)
                )
        self._mean_log_durations = mean_log_durations(*_phone_durations(joined), len(self._states))

    def align(
        self, utterance: TranscribedMel, network_scores: np.ndarray | None = None
    ) -> Alignment:
        """Find the duration of each phone, and the pauses that the transcript does not mark.

        For a clip of the sample, its `sample_scores` save running the network again.
        """
        graph = build_graph(utterance.phones, self._models, utterance.windows)
        if network_scores is None:
            network_scores = self._network_scores(utterance.mel)
        scores = self._scores(network_scores, self._project(cepstra(utterance.mel)), self._form)
        path = best_path(graph, scores)
        durations = np.bincount(graph.phone[path], minlength=len(graph.phones))
        first_models = np.array([self._models.get(phone.symbol, SILENCE) for phone in graph.phones])
        present = np.flatnonzero(durations)
        durations[present] = refine_boundaries(
            durations[present],
            first_models[present],
            _movable_boundaries(graph, present, utterance),
            scores,
            self._mean_log_durations,
        )
        # An unmarked pause stays only if it was heard, or if it closes the clip.
        kept = [
            i for i, phone in enumerate(graph.phones[:-1]) if durations[i] or phone.symbol != PAUSE
        ]
        kept.append(len(durations) - 1)

        cost_scores = scores if self._cost_uses_mixtures else _NETWORK_SCALE * network_scores
        cost_path = path if self._cost_uses_mixtures else best_path(graph, cost_scores)
        cost = _path_cost(graph, cost_scores, cost_path)
        reversed_graph = build_graph(_reversed(utterance.phones), self._models)
        reversed_path = best_path(reversed_graph, cost_scores)
        doubt = cost / (_path_cost(reversed_graph, cost_scores, reversed_path) + _PRIOR_COST)
        phones = tuple(graph.phones[i] for i in kept)
        return Alignment(phones, durations[kept], cost / len(path), doubt)

    def _network_scores(self, mel: np.ndarray) -> np.ndarray:
        """Return the network's `[frames, models]` scores."""
        share = len(mel) / (len(mel) + _PRIOR_FRAMES)
        timbre = share * network.timbre(mel) + (1 - share) * self._timbre
        scores = network.state_scores(network.inputs(mel, timbre)).take(self._states, axis=1)
        # In a quiet room, the network hears a word's last sound long after it has died away.
        loudest = (mel - self._timbre).reshape(len(mel), _WIDE_BANDS, -1).mean(axis=2).max(axis=1)
        scores[loudest < _FAINT, SILENCE] += _FAINT_BONUS
        return scores

    def _initial_alignment(
        self, utterance: TranscribedMel, network_scores: np.ndarray
    ) -> tuple[StateGraph, np.ndarray, np.ndarray]:
        """Align a clip with the network alone.

        Returns the clip's graph, the models in that graph, and each frame's model.
        """
        graph = build_graph(utterance.phones, self._models, utterance.windows)
        graph, models = _renumber_models(graph)
        path = best_path(graph, _NETWORK_SCALE * network_scores.take(models, axis=1))
        return graph, models, models[graph.model[path]]

    def _project(self, features: np.ndarray) -> np.ndarray:
        return expand((features - self._mean) @ self._axes)

    def _scores(
        self, network_scores: np.ndarray, frames: np.ndarray, form: np.ndarray
    ) -> np.ndarray:
        weighted = self._schedule.network_weight * network_scores
        return weighted + self._schedule.mixture_weight * log_likelihoods(frames, form)

    def _label_frames(
        self, frames: np.ndarray, graph: StateGraph, models: np.ndarray, network_scores: np.ndarray
    ) -> np.ndarray:
        """Return each frame's emission model, on the best path under the current mixtures."""
        network_scores, form = (each.take(models, axis=1) for each in (network_scores, self._form))
        scores = self._scores(network_scores, frames, form)
        return models[graph.model[best_path(graph, scores)]]
