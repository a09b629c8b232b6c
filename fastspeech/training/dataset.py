"""A prepared corpus as training and validation examples for one voice."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from fastspeech.common.arrays import Array
from fastspeech.config import ModelConfig
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.corpus.cache.prepared import FEATURES, MEL, PHONE_TYPE, PHONES
from fastspeech.corpus.holding_out import MOST_HELD_OUT, held_out
from fastspeech.model import Batch, BatchShape, Example
from fastspeech.model.batch import Frames, Phones
from fastspeech.model.source_filter import SHARPENING
from fastspeech.ops import Packing
from fastspeech.text import SymbolTable
from fastspeech.voice import Speaker, VoiceFile
from fastspeech.voice.architectures import ARCHITECTURES, SOURCE_FILTER, architecture_of

log = logging.getLogger(__name__)

_MEAN_CLIPS = 200


def split(corpus: PreparedCorpus) -> tuple[list[PreparedClip], list[PreparedClip]]:
    """Training and validation clips. The split follows from clip ids, and not from the seed."""
    clips, held = corpus.clips, {clip.id: clip for clip in held_out(corpus)}
    if not held:
        log.warning("Too few clips to hold any out: validation uses the training clips.")
        return clips, clips[:MOST_HELD_OUT]
    log.info(f"Training on {len(clips) - len(held)} clips, validating on {len(held)}.")
    return [clip for clip in clips if clip.id not in held], list(held.values())


def _mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    known = values[np.isfinite(values)].astype(np.float64)
    return (float(known.mean()), max(float(known.std()), 0.1)) if len(known) else (0.0, 1.0)


def new_voice(corpus: PreparedCorpus, model: ModelConfig) -> VoiceFile:
    """An untrained voice with this corpus's symbols, speakers and average spectrum."""
    clips = defaultdict(list)
    for clip in corpus.clips:
        clips[clip.speaker].append(clip)
    speakers, used = [], set()
    for name, own in sorted(clips.items()):
        phones = np.concatenate([corpus.measurements(clip) for clip in own])
        used.update(np.unique(phones["symbol"]).tolist())
        pitch, energy = (_mean_and_deviation(phones[key]) for key in ("pitch", "energy"))
        speakers.append(Speaker(name, *pitch, *energy))

    symbols = tuple(corpus.symbols[index] for index in sorted(used))
    filterbank = torch.from_numpy(corpus.filterbank)
    weights: dict[str, torch.Tensor] = {}
    about = corpus.settings, corpus.language, symbols, tuple(speakers), filterbank
    architecture = architecture_of(model)
    model = replace(
        model, output=ARCHITECTURES[architecture].output, attention=bool(model.attention)
    )
    voice = VoiceFile(model, *about, weights, architecture)
    weights.update(voice.new_model().state_dict())
    if architecture == SOURCE_FILTER:
        weights["usual"] = torch.stack([_usual(corpus, s, clips[s.name]) for s in speakers])
        weights["sharpening"] = torch.tensor(SHARPENING)
    else:
        weights["mel_mean"] = _mean_frame(corpus, MEL, corpus.clips)
    return voice


def _mean_frame(corpus: PreparedCorpus, name: str, clips: Sequence[PreparedClip]) -> torch.Tensor:
    sample = clips[:: 1 + len(clips) // _MEAN_CLIPS]
    means = [corpus.array(name, clip).values.mean(axis=0, dtype=np.float32) for clip in sample]
    return torch.from_numpy(np.mean(means, axis=0))


def _usual(corpus: PreparedCorpus, speaker: Speaker, clips: Sequence[PreparedClip]) -> torch.Tensor:
    """A row of `SourceFilterFastSpeech.usual`."""
    pitch = torch.tensor([speaker.pitch_mean, speaker.pitch_deviation])
    return torch.cat([_mean_frame(corpus, FEATURES, clips)[:-1], pitch])


class Dataset:
    def __init__(
        self,
        corpus: PreparedCorpus,
        clips: Sequence[PreparedClip],
        voice: VoiceFile,
        extra: Sequence[Example] = (),
    ) -> None:
        """The `extra` examples are numbered after the clips."""
        self.lengths = [clip.frames for clip in clips] + [len(each.mel) for each in extra]
        self.phone_counts = [clip.phones for clip in clips] + [len(each.codes) for each in extra]
        self._corpus, self._clips = corpus, clips
        unused = {PHONES} if voice.architecture == SOURCE_FILTER else {PHONES, FEATURES}
        self._arrays = [name for name in corpus.array_names if name not in unused]
        self._extra = dict(enumerate(extra, start=len(clips)))
        numbers = {speaker.name: number for number, speaker in enumerate(voice.speakers)}
        self._speakers = [numbers[clip.speaker] for clip in clips]

        # All that is by phone is small, and is worked out here once, so that a batch only copies.
        sizes = self.phone_counts[: len(clips)]
        self._bounds: list[int] = np.cumsum([0, *sizes]).tolist()
        records = np.empty(self._bounds[-1], PHONE_TYPE)
        for clip, (start, end) in zip(clips, pairwise(self._bounds), strict=True):
            records[start:end] = corpus.measurements(clip)
        starts = np.array(self._bounds[:-1], np.int64)
        self._codes = SymbolTable(voice.symbols).encode_corpus(records, corpus.symbols, starts)
        self._durations = records["duration"].astype(np.int64)
        self._prosody = _standard_prosody(records, voice.speakers, np.repeat(self._speakers, sizes))
        heard = [int(np.count_nonzero(self._durations[a:b])) for a, b in pairwise(self._bounds)]
        heard += [int(each.durations.count_nonzero()) for each in extra]
        self._counts = np.array([self.lengths, self.phone_counts, heard], np.int64).T

    def batch(self, indices: Sequence[int], shape: BatchShape | None = None) -> Batch:
        """What `Batch.of` makes of these examples, with each value copied only once."""
        if self._extra.keys() & indices:
            return Batch.of([self.example(index) for index in indices], shape)
        frame_shape, phone_shape = shape or (None, None)
        packing = Packing.of([self.phone_counts[index] for index in indices], shape=phone_shape)
        own = [slice(self._bounds[index], self._bounds[index + 1]) for index in indices]
        codes, durations, prosody = (
            packing.pack_arrays([values[phones] for phones in own])
            for values in (self._codes, self._durations, self._prosody)
        )
        speakers = torch.zeros_like(packing.starts)
        speakers.numpy()[: len(indices)] = [self._speakers[index] for index in indices]
        frames, packed = Frames.of(durations, packing, frame_shape), {}
        for name in self._arrays:
            arrays = [self._corpus.array(name, self._clips[index]) for index in indices]
            along = packing if arrays[0].axis == "phone" else frames.packing
            packed[name] = along.pack_arrays([array.values for array in arrays])
        phones = Phones(packing, codes, speakers)
        return Batch(phones, frames, durations, prosody, packed.pop(MEL), extras=packed)

    def counts(self, indices: Sequence[int]) -> torch.Tensor:
        """`Batch.counts` for a step of these clips."""
        return torch.from_numpy(self._counts[list(indices)].sum(axis=0))

    def example(self, index: int) -> Example:
        """Its tensors are this dataset's own, so do not change them."""
        if index in self._extra:
            return self._extra[index]
        clip, phones = self._clips[index], slice(self._bounds[index], self._bounds[index + 1])
        stored = {name: self._corpus.array(name, clip) for name in self._arrays}
        arrays = {k: Array(v.axis, torch.from_numpy(v.values.copy())) for k, v in stored.items()}
        return Example(
            codes=torch.from_numpy(self._codes[phones]),
            speaker=self._speakers[index],
            durations=torch.from_numpy(self._durations[phones]),
            prosody=torch.from_numpy(self._prosody[phones]),
            mel=arrays.pop(MEL).values,
            extras=arrays,
        )


def _standard_prosody(
    records: np.ndarray, speakers: Sequence[Speaker], of: np.ndarray
) -> np.ndarray:
    """`[phones, 2]` pitch and energy as standard scores. `of` is each phone's speaker."""
    usual = [(s.pitch_mean, s.energy_mean, s.pitch_deviation, s.energy_deviation) for s in speakers]
    means, deviations = np.split(np.array(usual, np.float32)[of.astype(np.int64)], 2, axis=1)
    measured = np.stack([records["pitch"], records["energy"]], axis=1)
    return np.nan_to_num((measured - means) / deviations)
