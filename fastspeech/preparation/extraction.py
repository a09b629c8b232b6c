"""Filling a cache folder: features of every clip, then the aligner, then phone-level averages."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from fastspeech import audio
from fastspeech.alignment.aligner import Aligner, Alignment, TranscribedMel
from fastspeech.common.arrays import Array
from fastspeech.corpus.cache import prepared
from fastspeech.corpus.cache.storage import ArrayLayout, ArrayWriter
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.mismatch import mismatch_scores
from fastspeech.preparation.features import ClipFeatures, ExtractionOptions, measure_clip
from fastspeech.text import Transcript
from fastspeech.text.phones import PAUSE

Item = TypeVar("Item")
Output = TypeVar("Output")

_ALIGNER_SAMPLE_FRAMES = 150_000  # about half an hour
_BATCH = 256  # results held in memory at once
_PROSODY_FILE = "prosody.tmp"
_PRIOR_CLIPS = 2  # of the average timbre, counted among each speaker's own


@dataclass(frozen=True)
class _MeasuredClip:
    clip: prepared.PreparedClip
    transcript: Transcript
    windows: np.ndarray | None


def _in_order(
    pool: Executor, function: Callable[[Item], Output], items: Sequence[Item], title: str
) -> Iterator[tuple[Item, Output]]:
    """Yield each item with its result, in order, computed in `pool` a batch at a time."""
    with tqdm(total=len(items), desc=title, unit="clip") as progress:
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            for pair in zip(batch, pool.map(function, batch), strict=True):
                progress.update()
                yield pair


def _phone_means(values: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Return the mean of each phone's frames, or NaN for a phone with none."""
    phone = np.arange(len(durations)).repeat(durations)
    return np.bincount(phone, values, len(durations)) / np.where(durations, durations, np.nan)


def _read(path: Path, dtype: np.dtype, width: int, clip: prepared.PreparedClip) -> np.ndarray:
    """Read a clip's `[frames, width]`. A memory map would keep every page that it had read."""
    offset = clip.first_frame * width * dtype.itemsize
    return np.fromfile(path, dtype, clip.frames * width, offset=offset).reshape(-1, width)


class Extraction:
    """The making of one cache folder. Call `measure`, and then `align`."""

    def __init__(
        self, folder: Path, settings: audio.MelSettings, options: ExtractionOptions
    ) -> None:
        self._folder, self._settings, self._options = folder, settings, options
        self._filterbank = audio.mel_filterbank(settings)
        self._measured: list[_MeasuredClip] = []
        self._timbres: dict[str, list[np.ndarray]] = defaultdict(list)  # by speaker
        self._layouts: dict[str, ArrayLayout] = {}
        self.skips: list[Skip] = []

    def measure(self, clips: Sequence[Clip], pool: Executor) -> None:
        """Store each clip's frame-level arrays, and collect the unusable clips in `skips`."""

        def features(clip: Clip) -> ClipFeatures | Skip:
            return measure_clip(clip, self._options, self._settings, self._filterbank)

        end = 0
        with (
            ArrayWriter(self._folder, self._layouts) as writer,
            (self._folder / _PROSODY_FILE).open("wb") as prosody_file,
        ):
            for clip, result in _in_order(pool, features, clips, "Measuring"):
                if isinstance(result, Skip):
                    self.skips.append(result)
                    continue
                for name, array in result.arrays.items():
                    writer.append(name, array)
                prosody_file.write(result.prosody.astype(np.float32).tobytes())
                self._timbres[clip.speaker].append(result.timbre)
                placed = replace(result.clip, first_frame=end)
                self._measured.append(_MeasuredClip(placed, result.transcript, result.windows))
                end += result.clip.frames

    def align(self, pool: Executor, content: str) -> None:
        """Store each clip's phones, and write the index. `content` is the corpus's digest."""
        folder, stored = self._folder, self._measured
        symbols = sorted({phone.symbol for s in stored for phone in s.transcript.phones} | {PAUSE})
        ids = {symbol: index for index, symbol in enumerate(symbols)}
        clips, phones = [], 0
        with ArrayWriter(folder, self._layouts) as writer:
            for item, found in self._alignments(symbols, pool):
                prosody = _read(folder / _PROSODY_FILE, np.dtype(np.float32), 2, item.clip)
                columns: list[Any] = [
                    *zip(*[(ids[p.symbol], p.stress, p.word) for p in found.phones], strict=True),
                    found.durations,
                    *(_phone_means(values, found.durations) for values in prosody.T),
                ]
                records = np.rec.fromarrays(columns, dtype=prepared.PHONE_TYPE)
                writer.append(prepared.PHONES, Array("phone", records))
                placed = replace(item.clip, first_phone=phones, phones=len(found.phones))
                doubt = found.doubt if item.windows is None else 0.0  # a TextGrid vouches for it
                clips.append(replace(placed, alignment_cost=found.alignment_cost, doubt=doubt))
                phones += placed.phones
        scores = mismatch_scores(clips)
        clips = [replace(clip, mismatch=score) for clip, score in zip(clips, scores, strict=True)]
        (folder / _PROSODY_FILE).unlink()
        np.save(folder / prepared.FILTERBANK_FILE, self._filterbank)
        about = content, self._settings, self._options.language, symbols
        prepared.write_index(folder, *about, clips, self.skips, self._layouts)

    def _alignments(
        self, symbols: Sequence[str], pool: Executor
    ) -> Iterator[tuple[_MeasuredClip, Alignment]]:
        """Fit the aligner, and yield each clip with its alignment."""
        if not self._measured:
            return iter(())
        # With each speaker's voice and microphone taken out, one set of models fits them all.
        average = np.mean([np.mean(timbres, axis=0) for timbres in self._timbres.values()], axis=0)
        offsets = {
            speaker: (np.mean(timbres, axis=0) - average)
            * len(timbres)
            / (len(timbres) + _PRIOR_CLIPS)
            for speaker, timbres in self._timbres.items()
        }

        def utterance(item: _MeasuredClip) -> TranscribedMel:
            path = self._layouts[prepared.MEL].path(self._folder, prepared.MEL)
            mel = _read(path, prepared.MEL_TYPE, self._settings.bands, item.clip)
            return TranscribedMel(
                mel - offsets[item.clip.speaker], item.transcript.phones, item.windows
            )

        sample = self._sample()
        aligner = Aligner(symbols, self._options.language, [*map(utterance, sample)], pool)
        scores = {s.clip.id: each for s, each in zip(sample, aligner.sample_scores, strict=True)}

        def align(item: _MeasuredClip) -> Alignment:
            return aligner.align(utterance(item), scores.get(item.clip.id))

        return _in_order(pool, align, self._measured, "Aligning")

    def _sample(self) -> list[_MeasuredClip]:
        """Return the clips to fit the aligner to: a random half hour, and any with a new sound."""
        sample, frames = [], 0
        heard: set[str] = set()
        for item in random.Random(0).sample(self._measured, len(self._measured)):
            symbols = {phone.symbol for phone in item.transcript.phones}
            if frames < _ALIGNER_SAMPLE_FRAMES or not symbols <= heard:
                sample.append(item)
                frames += item.clip.frames
                heard |= symbols
        return sample
