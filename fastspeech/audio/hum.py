"""Mains hum: steady tones at the multiples of 50 or 60 Hz."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.smoothing import smooth

_RATE = 3000
_WINDOW, _HOP = 300, 75  # bins lie 10 Hz apart, so each multiple has one
_MAINS = (50, 60)
_TOP_HZ = 1320
_DRIFTS = np.linspace(-0.3, 0.3, 61)  # hertz, of the mains and of the recorder's clock
_MIN_FRAMES = 12
# As multiples of what chance gives: one low tone must be sure, and the others then only likely.
_SURE_STEADINESS, _LIKELY_STEADINESS = 7.0, 2.0
_LOW_TONES = 8  # hum has at least one of the lowest multiples
_MAX_POWER_SHARE = 0.3  # of the clip's power: a tone above that is the voice itself, holding a note
_MIN_POWER_SHARE = 1e-5  # likewise: some is always found by chance
_SMOOTHING_FRAMES = 81  # two seconds
_BLOCK = 256  # samples


@dataclass(frozen=True)
class Hum:
    """The tones of the hum in one clip, and how their amplitudes change."""

    mains: int
    hertz: np.ndarray  # [tones]
    amplitudes: np.ndarray  # [frames, tones], complex

    @property
    def power(self) -> float:
        return float(np.median(np.square(np.abs(self.amplitudes)).sum(axis=1)) / 2)

    def samples(self, count: int, rate: float) -> np.ndarray:
        """Synthesise `count` samples of the hum, in phase with the clip."""
        # Within a block each amplitude runs in a line, so all of them are one matrix product.
        edges = np.arange(0, count + _BLOCK, _BLOCK) / rate
        centres, ramp = _frame_times(len(self.amplitudes)), np.arange(_BLOCK) / _BLOCK
        at_edges = np.stack([np.interp(edges, centres, tone) for tone in self.amplitudes.T], 1)
        phases = np.exp(2j * np.pi * np.outer(edges[:-1], self.hertz))
        tones = np.exp(2j * np.pi * np.outer(self.hertz, ramp * _BLOCK / rate))
        weights = np.hstack([at_edges[:-1] * phases, at_edges[1:] * phases]).astype(np.complex64)
        shapes = np.vstack([tones * (1 - ramp), tones * ramp]).astype(np.complex64)
        return (weights @ shapes).real.ravel()[:count]


def remove_hum(audio: np.ndarray, rate: float) -> tuple[np.ndarray, Hum | None]:
    """Return the audio without its mains hum, and the hum, or None if there is none."""
    hum = _find_hum(audio, rate)
    return audio - hum.samples(len(audio), rate) if hum else audio, hum


def _find_hum(audio: np.ndarray, rate: float) -> Hum | None:
    """Find tones that keep their phase from frame to frame, as hum does and speech does not."""
    import soxr

    low = soxr.resample(audio - audio.mean(), rate, _RATE, "MQ")
    if len(low) < _WINDOW + _MIN_FRAMES * _HOP:
        return None
    window = np.hanning(_WINDOW + 1)[:-1]
    frames = sliding_window_view(low, _WINDOW)[::_HOP] * (2 * window / window.sum())
    spectra = np.fft.rfft(np.roll(frames, _WINDOW // 2, axis=1))  # phases at the centres
    found = [hum for mains in _MAINS if (hum := _fit_hum(spectra, mains))]
    hum = max(found, key=lambda hum: hum.power, default=None)
    return hum if hum and _MIN_POWER_SHARE < hum.power / audio.var() < _MAX_POWER_SHARE else None


def _frame_times(frames: int) -> np.ndarray:
    return (np.arange(frames) * _HOP + _WINDOW / 2) / _RATE


def _fit_hum(spectra: np.ndarray, mains: int) -> Hum | None:
    """Return the steady tones at the multiples of `mains` hertz, or None if none is sure."""
    orders, times = np.arange(1, _TOP_HZ // mains + 1), _frame_times(len(spectra))
    tones = spectra[:, orders * mains * _WINDOW // _RATE]
    phases = tones / (np.abs(tones) + 1e-12) * np.exp(-2j * np.pi * mains * np.outer(times, orders))
    angles = (-2 * np.pi * np.outer(_DRIFTS, times)).astype(np.float32)
    step, steadiness = np.cos(angles) + 1j * np.sin(angles), []
    turn = np.ones_like(step)
    for tone_phases in phases.T.astype(np.complex64, order="C"):
        turn *= step
        # Frames overlap, so about every second one is new.
        steadiness.append(np.abs(turn @ tone_phases) ** 2 / (2 * len(times)))
    best = np.sum(steadiness, axis=0).argmax()
    steady = np.array(steadiness)[:, best]
    if steady[:_LOW_TONES].max() < _SURE_STEADINESS:
        return None
    likely = steady > _LIKELY_STEADINESS
    hertz = orders[likely] * (mains + _DRIFTS[best])
    amplitudes = tones[:, likely] * np.exp(-2j * np.pi * np.outer(times, hertz))
    return Hum(mains, hertz, _robust_mean(amplitudes))


def _robust_mean(amplitudes: np.ndarray) -> np.ndarray:
    """Return a running mean of `[frames, tones]`, in which frames of speech count for little."""
    window = np.hanning(_SMOOTHING_FRAMES + 2)[1:-1]
    steady = np.median(amplitudes.real, axis=0) + 1j * np.median(amplitudes.imag, axis=0)
    for _ in range(3):
        stray = np.abs(amplitudes - steady) ** 2
        weights = 1 / (stray + np.percentile(stray, 20, axis=0) + 1e-20)
        total, weight = (smooth(x, window, axis=0) for x in (weights * amplitudes, weights))
        steady = total / weight
    return steady
