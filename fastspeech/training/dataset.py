"""A prepared corpus as training and validation examples for one voice."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.corpus.cache.prepared import PHONE_TYPE
from fastspeech.corpus.holding_out import MOST_HELD_OUT, held_out
from fastspeech.model.batch import Batch, BatchShape, Example
from fastspeech.model.heads import HEADS
from fastspeech.model.labels import measure_labels
from fastspeech.text import SymbolTable
from fastspeech.voice import SpeakerInfo, VoiceFile

log = logging.getLogger(__name__)

_NARROW_SHARE = 0.85  # of the corpus's widest bandwidth
_CLEAR_SHARE = 0.95  # of a bandwidth: above it, the resampler's filter has begun


def split(corpus: PreparedCorpus) -> tuple[list[PreparedClip], list[PreparedClip]]:
    """Return the training and validation clips. They follow from clip ids, not from the seed."""
    clips, held = corpus.clips, {clip.id: clip for clip in held_out(corpus)}
    if not held:
        log.warning("Too few clips to hold any out: validation uses the training clips.")
        return clips, clips[:MOST_HELD_OUT]
    log.info(f"Training on {len(clips) - len(held)} clips, validating on {len(held)}.")
    return [clip for clip in clips if clip.id not in held], list(held.values())


class Dataset:
    """Clips as examples, in the symbols and speakers of a voice, with its head's targets."""

    def __init__(
        self,
        corpus: PreparedCorpus,
        clips: Sequence[PreparedClip],
        voice: VoiceFile,
        extra: Sequence[Example] = (),
    ) -> None:
        """Number the clips in their order, and the `extra` examples after them."""
        self.lengths = [clip.frames for clip in clips] + [each.frames for each in extra]
        self.phone_counts = [clip.phones for clip in clips] + [len(each.tokens) for each in extra]
        self._corpus, self._clips, self._extra = corpus, clips, extra
        self._targets = HEADS[voice.model.output].targets
        numbers = {speaker.name: number for number, speaker in enumerate(voice.speakers)}
        self._speakers = [numbers[clip.speaker] for clip in clips]

        # All that is by phone is small, and is worked out here once, so that a batch only copies.
        sizes = self.phone_counts[: len(clips)]
        self._bounds: list[int] = np.cumsum([0, *sizes]).tolist()
        records = np.empty(self._bounds[-1], PHONE_TYPE)
        for clip, (start, end) in zip(clips, pairwise(self._bounds), strict=True):
            records[start:end] = corpus.measurements(clip)
        starts = np.array(self._bounds[:-1], np.int64)
        self._tokens = SymbolTable(voice.symbols).encode_corpus(records, corpus.symbols, starts)
        self._durations = records["duration"].astype(np.int64)
        self._prosody = _standard_scores(records, voice.speakers, np.repeat(self._speakers, sizes))
        self._labels = measure_labels(records, self._prosody, starts)
        bandwidths = _bandwidths(corpus)
        self._bandwidths = [bandwidths[clip.speaker] for clip in clips]
        durations = [self._durations[start:end] for start, end in pairwise(self._bounds)]
        audible = [np.count_nonzero(each) for each in (*durations, *(e.durations for e in extra))]
        self._counts = np.array([self.lengths, self.phone_counts, audible], np.int64).T

    def example(self, index: int) -> Example:
        """Return an example whose arrays are views of the dataset and of the cache."""
        if index >= len(self._clips):
            return self._extra[index - len(self._clips)]
        phones = slice(self._bounds[index], self._bounds[index + 1])
        return Example(
            self._tokens[phones],
            self._speakers[index],
            self._durations[phones],
            self._prosody[phones],
            {name: self._corpus.array(name, self._clips[index]) for name in self._targets},
            self._labels[phones],
            seed=index,
            bandwidth=self._bandwidths[index],
        )

    def batch(self, indices: Sequence[int], shape: BatchShape | None = None) -> Batch:
        """Collate these examples, with no augmentation."""
        return Batch.of([self.example(index) for index in indices], shape)

    def counts(self, indices: Sequence[int]) -> torch.Tensor:
        """Return `Batch.step_counts` for a step of these examples."""
        return torch.from_numpy(self._counts[list(indices)].sum(axis=0))


def _bandwidths(corpus: PreparedCorpus) -> dict[str, float]:
    """Return the share of each speaker's spectrum to learn from.

    Speakers recorded at a lower sample rate must not teach the voice that the top is silent.
    """
    found, top = defaultdict(list), corpus.settings.sample_rate / 2
    for clip in corpus.clips:
        found[clip.speaker].append(clip.bandwidth or top)
    widest = {speaker: max(hertz) for speaker, hertz in found.items()}
    enough = _NARROW_SHARE * max(widest.values())
    return {
        s: 1.0 if hertz >= enough else _CLEAR_SHARE * hertz / top for s, hertz in widest.items()
    }


def _standard_scores(
    records: np.ndarray, speakers: Sequence[SpeakerInfo], numbers: np.ndarray
) -> np.ndarray:
    """Return `[phones, 2]` pitch and energy as standard scores. `numbers` are the speakers."""
    stats = [(s.pitch_mean, s.energy_mean, s.pitch_deviation, s.energy_deviation) for s in speakers]
    means, deviations = np.split(np.array(stats, np.float32)[numbers.astype(np.int64)], 2, axis=1)
    measured = np.stack([records["pitch"], records["energy"]], axis=1)
    return np.nan_to_num((measured - means) / deviations)
