"""Source-filter analysis: each frame's spectral envelope, and its aperiodicity."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.features.mel import MelSettings
from fastspeech.audio.fourier import dct, idct, rfft

ENVELOPE_POINTS = 80
APERIODICITY_POINTS = 8
SILENT_ENVELOPE = -13.0  # the log of an amplitude below 16-bit audio's noise
_PERIODS = 3  # in a window: with these, its power does not depend on where the pulses fall
_NO_PITCH_HZ = 160.0  # for a clip with no voiced frame
_WHITENING_POINTS = 24
_RECOVERY = -0.15  # Morise's q1, which restores the peaks that smoothing lowered
_BLOCK = 256  # frames, whose spectra stay in the cache


@cache
def mel_interpolation_matrix(points: int, settings: MelSettings) -> np.ndarray:
    """Return the `[points, bins]` matrix that interpolates mel-spaced points to FFT bins."""
    mels = np.log1p(np.fft.rfftfreq(settings.fft_size, 1 / settings.sample_rate) / 700)
    place = mels / mels[-1] * (points - 1)
    return (1 - np.abs(place - np.arange(points)[:, None])).clip(0).astype(np.float32)


def point_frequencies(points: int, settings: MelSettings) -> np.ndarray:
    """Return the frequency of each of `points` mel-spaced points, as a share of the highest."""
    hertz = np.expm1(np.linspace(0, np.log1p(settings.sample_rate / 2 / 700), points))
    return (hertz / hertz[-1]).astype(np.float32)


def _pool(values: np.ndarray, points: int, settings: MelSettings) -> np.ndarray:
    """Average `[frames, bins]` values about each of `points` mel-spaced points."""
    return values @ _pooling_matrix(points, settings)


@cache
def _pooling_matrix(points: int, settings: MelSettings) -> np.ndarray:
    weights = mel_interpolation_matrix(points, settings)
    return (weights / weights.sum(axis=1, keepdims=True)).T


def analyse(
    audio: np.ndarray, semitones: np.ndarray, settings: MelSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the envelope and the aperiodicity, each `[frames, points]`.

    `semitones` comes from `semitone_contour`. The envelope is the log of the gain that turns white
    noise of power 1 into the frame. Aperiodicity is the share of the power that does not repeat
    after a period.
    """
    size = settings.fft_size
    periods = settings.sample_rate / np.nan_to_num(2 ** (semitones / 12), nan=_NO_PITCH_HZ)
    lags = np.rint(periods).astype(np.int64)
    segments = sliding_window_view(np.pad(audio, size), size)
    starts = np.arange(len(lags)) * settings.hop + (settings.hop + size) // 2
    blocks = [
        _analyse_block(segments, starts[at:][:_BLOCK], lags[at:][:_BLOCK], settings)
        for at in range(0, len(lags), _BLOCK)
    ]
    envelope, aperiodicity = map(np.concatenate, zip(*blocks, strict=True))
    return envelope, aperiodicity


class _Tables(NamedTuple):
    """What depends only on a frame's period, with a row for each period in samples."""

    window: np.ndarray  # [periods, fft_size] of power 1
    mean: np.ndarray  # [periods, fft_size] the same, with a sum of 1
    lifter: np.ndarray  # [periods, bins]


@cache
def _tables(size: int) -> _Tables:
    periods = np.arange(size // _PERIODS + 1).clip(1)[:, None]
    times = (np.arange(size) - size / 2) / (_PERIODS * periods)
    windows = np.cos(np.pi * times.clip(-0.5, 0.5)) ** 2
    cycles = np.arange(size // 2 + 1) / periods  # of the pitch, at each lag
    tables = (
        windows / np.linalg.norm(windows, axis=1, keepdims=True),
        windows / windows.sum(axis=1, keepdims=True),
        np.sinc(cycles) * (1 - 2 * _RECOVERY * (1 - np.cos(2 * np.pi * cycles))),
    )
    return _Tables(*(table.astype(np.float32) for table in tables))


def _analyse_block(
    segments: np.ndarray, starts: np.ndarray, lags: np.ndarray, settings: MelSettings
) -> tuple[np.ndarray, np.ndarray]:
    periods = lags.clip(1, settings.fft_size // _PERIODS)
    window, mean, lifter = (table[periods] for table in _tables(settings.fft_size))

    def spectra(shift: np.ndarray | int) -> np.ndarray:
        frames = segments[starts + shift]
        frames -= np.einsum("fs,fs->f", frames, mean)[:, None]
        frames *= window
        return rfft(frames)

    envelope = _envelope(_power(spectra(0)), settings.fft_size / periods, lifter, settings)
    return envelope, 1 - _coherence(spectra(-(lags // 2)), spectra(lags - lags // 2), settings)


def frame_features(
    audio: np.ndarray, hertz: np.ndarray, semitones: np.ndarray, settings: MelSettings
) -> np.ndarray:
    """Return each frame's envelope, aperiodicity, voicing and pitch, side by side."""
    return np.column_stack([*analyse(audio, semitones, settings), hertz > 0, semitones])


def _power(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra) ** 2  # which NumPy does in vectors, unlike the two strided parts


def _envelope(
    power: np.ndarray, spacings: np.ndarray, lifter: np.ndarray, settings: MelSettings
) -> np.ndarray:
    """Estimate the log envelope of `[frames, bins]` powers by CheapTrick (Morise, 2015).

    Each frame's harmonics lie its `spacings` bins apart.
    """
    # Nothing lies below the first harmonic, and a dip there would swallow a lowered pitch.
    mirrored = np.rint(spacings[:, None] - np.arange(int(spacings.max()) + 1)).astype(np.int64)
    power[:, : mirrored.shape[1]] += np.take_along_axis(power, mirrored.clip(0), 1) * (mirrored > 0)

    # A moving average over two thirds of the spacing fills the gaps between harmonics.
    reach = int(spacings.max() / 3 + 0.5)
    weights = (spacings[:, None] / 3 + 0.5 - np.abs(np.arange(-reach, reach + 1))).clip(0, 1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    shifted = sliding_window_view(
        np.pad(power, ((0, 0), (reach, reach)), "reflect"), power.shape[1], 1
    )
    power = np.einsum("fs,fsb->fb", weights, shifted)
    logs = idct(dct(np.log(power + np.float32(np.exp(2 * SILENT_ENVELOPE)))) * lifter)
    return 0.5 * np.log(_pool(np.exp(logs), ENVELOPE_POINTS, settings))


def _coherence(early: np.ndarray, late: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return the `[frames, points]` coherence between spectra that lie a period apart.

    Only its magnitude counts, so that a period which is slightly off does not look like noise.
    """
    cross, first, second = early * late.conj(), _power(early), _power(late)
    # Whitened, so that a strong formant does not speak for the bands beside it.
    level = _pool(first + second, _WHITENING_POINTS, settings)
    weights = 1 / (level @ mel_interpolation_matrix(_WHITENING_POINTS, settings) + 1e-14)
    real, imaginary, first, second = (
        _pool(part * weights, APERIODICITY_POINTS, settings)
        for part in (cross.real, cross.imag, first, second)
    )
    return (np.hypot(real, imaginary) / np.sqrt(first * second + 1e-12)).clip(0, 1)
