"""How far speech is from a recording of the same words: in spectrum, pitch and timing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import cdist

from fastspeech.audio import MelSettings, log_mel, magnitudes
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.text import Timing

_COEFFICIENTS = 13  # enough for the formants, and too few for the harmonics of the pitch
_DECIBELS = 20 / math.log(10)  # in one unit of log-mel
_RANGE_DB = 80.0  # below the loudest, so that digital silence is not far from a quiet room


@dataclass(frozen=True)
class TimedAudio:
    """Speech with the times of its phones. Its mel and pitch are measured when first used."""

    audio: np.ndarray  # [samples]
    phones: Sequence[Timing]
    settings: MelSettings
    filterbank: np.ndarray

    @cached_property
    def mel(self) -> np.ndarray:
        """The `[frames, bands]` mel, measured on the audio so that it shows a vocoder's faults."""
        return log_mel(magnitudes(self.audio, self.settings), self.filterbank)

    @cached_property
    def hertz(self) -> np.ndarray:
        """The `[frames]` pitch, which is 0 where unvoiced."""
        return track_pitch(self.audio, self.settings)

    @property
    def speaking(self) -> slice:
        """The frames from the first phone to the last."""
        seconds = self.settings.frame_seconds
        return slice(round(self.phones[0].start / seconds), round(self.phones[-1].end / seconds))


@dataclass(frozen=True)
class Distances:
    """Mel-cepstral distortion, and the mean errors of pitch and of a phone's duration."""

    mcd_db: float
    pitch_error_semitones: float | None  # None if no frame is voiced in both
    duration_error_ms: float | None  # None if they have no phone in common


def compare(sound: TimedAudio, recording: TimedAudio) -> Distances:
    """Measure the distances of speech from a recording, along the best time warp."""
    cepstra = [_cepstra(each.mel[each.speaking]) for each in (sound, recording)]
    ours, theirs = warp(cdist(*cepstra))
    distortion = np.linalg.norm(cepstra[0][ours] - cepstra[1][theirs], axis=1).mean()

    hertz = np.stack(
        [sound.hertz[sound.speaking][ours], recording.hertz[recording.speaking][theirs]]
    )
    octaves = np.diff(np.log2(hertz[:, hertz.all(axis=0)]), axis=0)
    pitch = 12 * float(np.abs(octaves).mean()) if octaves.size else None
    return Distances(float(distortion), pitch, _duration_error(sound.phones, recording.phones))


def _cepstra(mel: np.ndarray) -> np.ndarray:
    """Return the `[frames, coefficients]` mel cepstra, without the level.

    They are scaled so that the distance of two frames is the RMS difference of their smoothed
    spectra in decibels, which is what the usual 10 √2 / ln 10 makes of a mel-cepstrum.
    """
    decibels = _DECIBELS * mel.astype(np.float64)
    decibels = np.maximum(decibels, decibels.max() - _RANGE_DB)
    return scipy.fft.dct(decibels, norm="ortho")[:, 1 : 1 + _COEFFICIENTS] / math.sqrt(mel.shape[1])


def warp(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the cheapest path between corners: dynamic time warping.

    librosa has one, which numba must compile before its first use.
    """
    totals = np.full((costs.shape[0] + 1, costs.shape[1] + 1), np.inf)
    totals[0, 0] = 0
    for row, own in enumerate(costs):
        entering = own + np.minimum(totals[row, 1:], totals[row, :-1])
        along = np.cumsum(own)  # steps along the row then become a running minimum
        totals[row + 1, 1:] = along + np.minimum.accumulate(entering - along)
    path = [(costs.shape[0], costs.shape[1])]
    while path[-1] != (1, 1):
        i, j = path[-1]
        path.append(min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=lambda cell: totals[cell]))
    rows, columns = np.array(path[::-1]).T - 1
    return rows, columns


def _duration_error(ours: Sequence[Timing], theirs: Sequence[Timing]) -> float | None:
    """Return the mean error in ms over the phones that both have, which may not be all."""
    edits = Levenshtein.opcodes([phone.text for phone in ours], [phone.text for phone in theirs])
    errors = [
        abs((a.end - a.start) - (b.end - b.start))
        for block in edits.as_matching_blocks()
        for a, b in zip(ours[block.a :][: block.size], theirs[block.b :], strict=False)
    ]
    return 1000 * float(np.mean(errors)) if errors else None
