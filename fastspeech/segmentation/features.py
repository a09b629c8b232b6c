"""Recordings as spectra on disk, in stretches that begin and end in pauses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from fastspeech import audio
from fastspeech.alignment.aligner import cepstra
from fastspeech.alignment.hmm import SILENCE

MEL_SETTINGS = audio.MelSettings(16_000, 512, 160, bands=40, low_hz=60.0, high_hz=7600.0)
FRAME_RATE = 100  # frames a second
_CHUNK_FRAMES = range(10 * FRAME_RATE, 20 * FRAME_RATE)  # its frames, unless it ends its recording
_PAUSE = 40  # frames: a stretch ends in the middle of the quietest so many
_LOUD_DB = 20.0  # below a stretch's loudest sounds: the frames that show its timbre
_NEIGHBOURS = 2
_FLOOR = -3.5  # 30 dB below the timbre, so that a dead room and a noisy one fall silent alike
_CONTEXT, _OUTLINE = (-7, -4, 4, 7), 13  # frames away, and the cepstra taken from each
FEATURE_SIZE = (3 + len(_CONTEXT)) * _OUTLINE
_STORED = np.dtype(np.float16)


_WINDOW = 2 * FRAME_RATE
_LEAST_RANGE_DB = 12.0  # speech has 17 even in loud noise
_LEAST_CHANGE = 0.8  # of the outline in one step: speech has 1.3 or more, noise 0.5 and a note 0
_STEP = 5  # frames, over which the spectrum of a noise evens out
_DEPTH = 5.0  # of the outline below its peak, in log-mel units


@dataclass(frozen=True)
class Chunk:
    number: int
    recording: int
    start: int  # frames into its recording
    frames: int
    stored_at: int

    @property
    def end(self) -> int:
        return self.start + self.frames

    @property
    def seconds(self) -> float:
        """At which it starts."""
        return self.start / FRAME_RATE


@cache
def _filterbank() -> np.ndarray:
    return audio.mel_filterbank(MEL_SETTINGS)


def spectra(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Blocks of samples to blocks of `[frames, bands]` log-mels. Frame `i` is on the `i`th hop."""
    size, hop = MEL_SETTINGS.fft_size, MEL_SETTINGS.hop
    window, held = np.hanning(size).astype(np.float32), np.zeros(MEL_SETTINGS.padding, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        if len(held) >= size:
            frames = sliding_window_view(held, size)[::hop]
            yield audio.log_mel(np.abs(scipy.fft.rfft(frames * window)), _filterbank())
            held = held[len(frames) * hop :]


def decibels(mel: np.ndarray) -> np.ndarray:
    """`[frames]`, on a scale whose zero is arbitrary."""
    return 10 * np.log10(np.exp(2 * mel).sum(axis=1))


def timbre(mel: np.ndarray) -> np.ndarray:
    """`[bands]`: the average spectrum of the louder frames."""
    level = decibels(mel)
    return mel[level >= np.percentile(level, 95) - _LOUD_DB].mean(axis=0)


def normalise(mel: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Without the `colour` of the voice and its microphone."""
    return np.logaddexp(mel - colour, _FLOOR)


def frame_features(mel: np.ndarray) -> np.ndarray:
    """`[frames, FEATURE_SIZE]`: the aligner's cepstra, then those of the frames around."""
    plain, frame = cepstra(mel), np.arange(len(mel))
    around = [plain[:, :_OUTLINE].take(frame + step, axis=0, mode="clip") for step in _CONTEXT]
    return np.hstack([plain, *around])


def cut_in_pauses(blocks: Iterable[np.ndarray], lengths: range) -> Iterator[np.ndarray]:
    """The same frames, in pieces with one of these `lengths`. The last may be shorter."""
    held = np.zeros((0, MEL_SETTINGS.bands), np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > lengths.stop:
            level = uniform_filter1d(10 ** (decibels(held[: lengths.stop]) / 20), _PAUSE)
            cut = lengths.start + int(level[lengths.start : -_PAUSE].argmin())
            yield held[:cut]
            held = held[cut:]
    if len(held) > 1:
        yield held


class FeatureStore:
    """It keeps a few numbers a stretch in memory, however long the recordings are."""

    def __init__(self, path: Path) -> None:
        self._path, self._frames = path, 0
        self._timbres: list[np.ndarray] = []
        self._levels: list[np.ndarray] = []
        self.chunks: list[Chunk] = []

    def add(self, recording: int, blocks: Iterable[np.ndarray]) -> list[Chunk]:
        """`blocks` are samples at the rate of `MEL_SETTINGS`."""
        first, start = len(self.chunks), 0
        with self._path.open("ab") as file:
            for mel in cut_in_pauses(spectra(blocks), _CHUNK_FRAMES):
                file.write(mel.astype(_STORED).tobytes())
                number = len(self.chunks)
                self.chunks.append(Chunk(number, recording, start, len(mel), self._frames))
                self._timbres.append(timbre(mel))
                self._levels.append(np.percentile(decibels(mel), 90))
                start, self._frames = start + len(mel), self._frames + len(mel)
        return self.chunks[first:]

    def mel(self, chunk: Chunk) -> np.ndarray:
        """`[frames, bands]`. A memory map would keep every page that it had read."""
        offset, size = chunk.stored_at * MEL_SETTINGS.bands, chunk.frames * MEL_SETTINGS.bands
        stored = np.fromfile(self._path, _STORED, size, offset=offset * _STORED.itemsize)
        return stored.reshape(chunk.frames, -1).astype(np.float32)

    def features(self, chunk: Chunk) -> np.ndarray:
        return frame_features(normalise(self.mel(chunk), self._local(self._timbres, chunk)))

    def levels(self, chunk: Chunk) -> np.ndarray:
        """`[frames]`: decibels, from those of the speech around it."""
        return decibels(self.mel(chunk)) - self._local(self._levels, chunk)

    def _local(self, values: list[np.ndarray], chunk: Chunk) -> np.ndarray:
        """A running median follows a change of microphone at once, and passes over a jingle."""
        near = self.chunks[max(chunk.number - _NEIGHBOURS, 0) : chunk.number + _NEIGHBOURS + 1]
        return np.median([values[s.number] for s in near if s.recording == chunk.recording], 0)


def speech_seconds(mel: np.ndarray) -> float:
    """Speech rises and falls within a second or two, and its spectrum never holds still."""
    level = uniform_filter1d(decibels(mel), _STEP)
    smooth = uniform_filter1d(mel, _STEP, axis=0)
    smooth = np.maximum(smooth, smooth.max(axis=1, keepdims=True) - _DEPTH)
    outline = scipy.fft.dct(smooth, norm="ortho")[:, 1:5]
    frames = 0
    for window in np.array_split(np.arange(len(mel)), max(len(mel) // _WINDOW, 1)):
        low, high = np.percentile(level[window], [5, 95])
        own, loud = outline[window], level[window] >= (low + high) / 2
        changes = np.linalg.norm(own[_STEP:] - own[:-_STEP], axis=1)[loud[_STEP:] & loud[:-_STEP]]
        if high - low > _LEAST_RANGE_DB and len(changes) and np.median(changes) > _LEAST_CHANGE:
            frames += len(window)
    return frames / FRAME_RATE


@dataclass(frozen=True)
class LabelledFrames:
    features: np.ndarray  # [frames, FEATURES]
    owners: np.ndarray  # [frames]: each one's emission model

    @classmethod
    def join(cls, parts: Sequence["LabelledFrames"]) -> "LabelledFrames":
        return cls(
            np.concatenate([np.zeros((0, FEATURE_SIZE), np.float32), *(p.features for p in parts)]),
            np.concatenate([np.zeros(0, int), *(p.owners for p in parts)]),
        )

    def spread_like(self, speech: np.ndarray) -> "LabelledFrames":
        """Return these frames rescaled so that their speech has the mean and spread of `speech`."""
        own = self.features[self.owners != SILENCE]
        standard = (self.features - own.mean(axis=0)) / own.std(axis=0)
        return LabelledFrames(
            standard * (speech.std(axis=0) + 1e-2) + speech.mean(axis=0), self.owners
        )
