"""Acoustic features of long recordings, stored on disk in chunks that begin and end in pauses."""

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
_CHUNK_FRAMES = range(10 * FRAME_RATE, 20 * FRAME_RATE)  # a recording's last chunk may be shorter
_PAUSE_FRAMES = 40  # a chunk ends in the middle of the quietest run of so many
_LOUD_DB = 20.0  # frames within this of a chunk's loudest give its timbre
_NEIGHBOURS = 2  # chunks on each side, in the running median of timbre and level
_FLOOR = -3.5  # 30 dB below the timbre, so that a dead room and a noisy one fall silent alike
_CONTEXT = (-7, -4, 4, 7)  # offsets of the frames that are spliced onto each frame
_CONTEXT_CEPSTRA = 13
FEATURE_SIZE = (3 + len(_CONTEXT)) * _CONTEXT_CEPSTRA
_DTYPE = np.dtype(np.float16)  # on disk

# For telling speech from other sounds
_SPEECH_WINDOW = 2 * FRAME_RATE
_MIN_RANGE_DB = 12.0  # speech has 17 even in loud noise
_MIN_CHANGE = 0.8  # of the envelope over `_SMOOTHING`: speech has 1.3 or more, noise 0.5, a note 0
_SMOOTHING = 5  # frames, over which the spectrum of a noise evens out
_ENVELOPE_DEPTH = 5.0  # log-mel units below its peak, at which the envelope is floored


@dataclass(frozen=True)
class Chunk:
    """Ten to twenty seconds of a recording: the unit that is matched with the script."""

    number: int  # among the chunks of all recordings
    recording: int
    start: int  # frames into its recording
    frames: int
    stored_at: int  # frames into the store

    @property
    def end(self) -> int:
        return self.start + self.frames

    @property
    def seconds(self) -> float:
        """The time at which the chunk starts."""
        return self.start / FRAME_RATE


@cache
def _filterbank() -> np.ndarray:
    return audio.mel_filterbank(MEL_SETTINGS)


def spectra(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield `[frames, bands]` log-mels for blocks of samples. Frame `i` is on the `i`th hop."""
    size, hop = MEL_SETTINGS.fft_size, MEL_SETTINGS.hop
    window, buffer = np.hanning(size).astype(np.float32), np.zeros(MEL_SETTINGS.padding, np.float32)
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        if len(buffer) >= size:
            frames = sliding_window_view(buffer, size)[::hop]
            yield audio.log_mel(np.abs(scipy.fft.rfft(frames * window)), _filterbank())
            buffer = buffer[len(frames) * hop :]


def decibels(mel: np.ndarray) -> np.ndarray:
    """Return the `[frames]` levels of a log-mel, on a scale whose zero is arbitrary."""
    return 10 * np.log10(np.exp(2 * mel).sum(axis=1))


def timbre(mel: np.ndarray) -> np.ndarray:
    """Return the `[bands]` average spectrum of the louder frames."""
    level = decibels(mel)
    return mel[level >= np.percentile(level, 95) - _LOUD_DB].mean(axis=0)


def normalise(mel: np.ndarray, mean_spectrum: np.ndarray) -> np.ndarray:
    """Return a log-mel without the mean spectrum of its voice and microphone."""
    return np.logaddexp(mel - mean_spectrum, _FLOOR)


def frame_features(mel: np.ndarray) -> np.ndarray:
    """Return `[frames, FEATURE_SIZE]`: the aligner's cepstra, then those of nearby frames."""
    plain, frame = cepstra(mel), np.arange(len(mel))
    around = [
        plain[:, :_CONTEXT_CEPSTRA].take(frame + step, axis=0, mode="clip") for step in _CONTEXT
    ]
    return np.hstack([plain, *around])


def cut_in_pauses(blocks: Iterable[np.ndarray], lengths: range) -> Iterator[np.ndarray]:
    """Yield the same frames, cut in pauses to one of `lengths`. The last may be shorter."""
    buffer = np.zeros((0, MEL_SETTINGS.bands), np.float32)
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > lengths.stop:
            level = uniform_filter1d(10 ** (decibels(buffer[: lengths.stop]) / 20), _PAUSE_FRAMES)
            cut = lengths.start + int(level[lengths.start : -_PAUSE_FRAMES].argmin())
            yield buffer[:cut]
            buffer = buffer[cut:]
    if len(buffer) > 1:
        yield buffer


class FeatureStore:
    """The log-mels of all recordings in one file, with only a few numbers a chunk in memory."""

    def __init__(self, path: Path) -> None:
        self._path, self._frames = path, 0
        self._timbres: list[np.ndarray] = []
        self._levels: list[np.ndarray] = []
        self.chunks: list[Chunk] = []

    def add(self, recording: int, blocks: Iterable[np.ndarray]) -> list[Chunk]:
        """Store a recording's samples, at the rate of `MEL_SETTINGS`, and return its chunks."""
        first, start = len(self.chunks), 0
        with self._path.open("ab") as file:
            for mel in cut_in_pauses(spectra(blocks), _CHUNK_FRAMES):
                file.write(mel.astype(_DTYPE).tobytes())
                number = len(self.chunks)
                self.chunks.append(Chunk(number, recording, start, len(mel), self._frames))
                self._timbres.append(timbre(mel))
                self._levels.append(np.percentile(decibels(mel), 90))
                start, self._frames = start + len(mel), self._frames + len(mel)
        return self.chunks[first:]

    def mel(self, chunk: Chunk) -> np.ndarray:
        """Read a chunk's `[frames, bands]`. A memory map would keep every page that it had read."""
        offset, size = chunk.stored_at * MEL_SETTINGS.bands, chunk.frames * MEL_SETTINGS.bands
        stored = np.fromfile(self._path, _DTYPE, size, offset=offset * _DTYPE.itemsize)
        return stored.reshape(chunk.frames, -1).astype(np.float32)

    def features(self, chunk: Chunk) -> np.ndarray:
        """Return a chunk's `[frames, FEATURE_SIZE]`, normalised by the timbre around it."""
        return frame_features(normalise(self.mel(chunk), self._local(self._timbres, chunk)))

    def levels(self, chunk: Chunk) -> np.ndarray:
        """Return a chunk's `[frames]` in decibels, relative to the speech around it."""
        return decibels(self.mel(chunk)) - self._local(self._levels, chunk)

    def _local(self, values: list[np.ndarray], chunk: Chunk) -> np.ndarray:
        """Return the median of `values` over a chunk and its neighbours.

        Unlike a mean, this follows a change of microphone at once, and passes over a jingle.
        """
        near = self.chunks[max(chunk.number - _NEIGHBOURS, 0) : chunk.number + _NEIGHBOURS + 1]
        return np.median([values[s.number] for s in near if s.recording == chunk.recording], 0)


def speech_seconds(mel: np.ndarray) -> float:
    """Return how much of a log-mel is speech, and not silence, noise or music.

    Speech rises and falls within a second or two, and its spectrum never holds still.
    """
    level = uniform_filter1d(decibels(mel), _SMOOTHING)
    smooth = uniform_filter1d(mel, _SMOOTHING, axis=0)
    smooth = np.maximum(smooth, smooth.max(axis=1, keepdims=True) - _ENVELOPE_DEPTH)
    envelope = scipy.fft.dct(smooth, norm="ortho")[:, 1:5]
    frames = 0
    for window in np.array_split(np.arange(len(mel)), max(len(mel) // _SPEECH_WINDOW, 1)):
        low, high = np.percentile(level[window], [5, 95])
        shape, loud = envelope[window], level[window] >= (low + high) / 2
        both_loud = loud[_SMOOTHING:] & loud[:-_SMOOTHING]
        changes = np.linalg.norm(shape[_SMOOTHING:] - shape[:-_SMOOTHING], axis=1)[both_loud]
        if high - low > _MIN_RANGE_DB and len(changes) and np.median(changes) > _MIN_CHANGE:
            frames += len(window)
    return frames / FRAME_RATE


@dataclass(frozen=True)
class LabelledFrames:
    """Training data for the phone models: frames, each with the model that emitted it."""

    features: np.ndarray  # [frames, FEATURES]
    labels: np.ndarray  # [frames]: each one's emission model

    @classmethod
    def join(cls, parts: Sequence["LabelledFrames"]) -> "LabelledFrames":
        return cls(
            np.concatenate([np.zeros((0, FEATURE_SIZE), np.float32), *(p.features for p in parts)]),
            np.concatenate([np.zeros(0, int), *(p.labels for p in parts)]),
        )

    def spread_like(self, speech: np.ndarray) -> "LabelledFrames":
        """Return these frames rescaled so that their speech has the mean and spread of `speech`."""
        sounding = self.features[self.labels != SILENCE]
        standard = (self.features - sounding.mean(axis=0)) / sounding.std(axis=0)
        return LabelledFrames(
            standard * (speech.std(axis=0) + 1e-2) + speech.mean(axis=0), self.labels
        )
