"""Recordings as spectra on disk, in stretches that begin and end in pauses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from fastspeech import audio
from fastspeech.alignment.aligner import cepstra

SETTINGS = audio.MelSettings(16_000, 512, 160, bands=40, low_hz=60.0, high_hz=7600.0)
RATE = 100  # frames a second
_STRETCH = range(10 * RATE, 20 * RATE)  # its frames, unless it ends its recording
_PAUSE = 40  # frames: a stretch ends in the middle of the quietest so many
_LOUD_DB = 20.0  # below a stretch's loudest sounds: the frames that show its timbre
_NEIGHBOURS = 2
_FLOOR = -3.5  # 30 dB below the timbre, so that a dead room and a noisy one fall silent alike
_CONTEXT, _OUTLINE = (-7, -4, 4, 7), 13  # frames away, and the cepstra taken from each
FEATURES = (3 + len(_CONTEXT)) * _OUTLINE
_STORED = np.dtype(np.float16)


@dataclass(frozen=True)
class Stretch:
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
        return self.start / RATE


@cache
def _filterbank() -> np.ndarray:
    return audio.mel_filterbank(SETTINGS)


def spectra(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Blocks of samples to blocks of `[frames, bands]` log-mels. Frame `i` is on the `i`th hop."""
    size, hop = SETTINGS.fft_size, SETTINGS.hop
    window, held = np.hanning(size).astype(np.float32), np.zeros(SETTINGS.padding, np.float32)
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


def evened(mel: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Without the `colour` of the voice and its microphone."""
    return np.logaddexp(mel - colour, _FLOOR)


def features(mel: np.ndarray) -> np.ndarray:
    """`[frames, FEATURES]`: the aligner's cepstra, then those of the frames around."""
    plain, frame = cepstra(mel), np.arange(len(mel))
    around = [plain[:, :_OUTLINE].take(frame + step, axis=0, mode="clip") for step in _CONTEXT]
    return np.hstack([plain, *around])


def cut_in_pauses(blocks: Iterable[np.ndarray], lengths: range) -> Iterator[np.ndarray]:
    """The same frames, in pieces with one of these `lengths`. The last may be shorter."""
    held = np.zeros((0, SETTINGS.bands), np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > lengths.stop:
            level = uniform_filter1d(10 ** (decibels(held[: lengths.stop]) / 20), _PAUSE)
            cut = lengths.start + int(level[lengths.start : -_PAUSE].argmin())
            yield held[:cut]
            held = held[cut:]
    if len(held) > 1:
        yield held


class Tape:
    """It keeps a few numbers a stretch in memory, however long the recordings are."""

    def __init__(self, path: Path) -> None:
        self._path, self._frames = path, 0
        self._timbres: list[np.ndarray] = []
        self._levels: list[np.ndarray] = []
        self.stretches: list[Stretch] = []

    def add(self, recording: int, blocks: Iterable[np.ndarray]) -> list[Stretch]:
        """`blocks` are samples at the rate of `SETTINGS`."""
        first, start = len(self.stretches), 0
        with self._path.open("ab") as file:
            for mel in cut_in_pauses(spectra(blocks), _STRETCH):
                file.write(mel.astype(_STORED).tobytes())
                number = len(self.stretches)
                self.stretches.append(Stretch(number, recording, start, len(mel), self._frames))
                self._timbres.append(timbre(mel))
                self._levels.append(np.percentile(decibels(mel), 90))
                start, self._frames = start + len(mel), self._frames + len(mel)
        return self.stretches[first:]

    def mel(self, stretch: Stretch) -> np.ndarray:
        """`[frames, bands]`. A memory map would keep every page that it had read."""
        offset, size = stretch.stored_at * SETTINGS.bands, stretch.frames * SETTINGS.bands
        stored = np.fromfile(self._path, _STORED, size, offset=offset * _STORED.itemsize)
        return stored.reshape(stretch.frames, -1).astype(np.float32)

    def features(self, stretch: Stretch) -> np.ndarray:
        return features(evened(self.mel(stretch), self._local(self._timbres, stretch)))

    def levels(self, stretch: Stretch) -> np.ndarray:
        """`[frames]`: decibels, from those of the speech around it."""
        return decibels(self.mel(stretch)) - self._local(self._levels, stretch)

    def _local(self, values: list[np.ndarray], stretch: Stretch) -> np.ndarray:
        """A running median follows a change of microphone at once, and passes over a jingle."""
        near = self.stretches[
            max(stretch.number - _NEIGHBOURS, 0) : stretch.number + _NEIGHBOURS + 1
        ]
        return np.median([values[s.number] for s in near if s.recording == stretch.recording], 0)
