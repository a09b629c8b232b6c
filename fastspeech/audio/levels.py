"""How loud a recording's speech is, and where it starts and stops."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.features.mel import MelSettings

TARGET_DB = -20.0  # LJSpeech's own level, which public vocoders are trained on
_ACTIVE_DB = 16.0  # below the level of speech, as in ITU-T P.56
_AUDIBLE_DB = 40.0  # below it too: the weakest fricatives are about 30 dB down
# A stretch this long, steady and far below the speech is the room's noise, and no fricative.
_NOISE_SECONDS, _STEADY_DB, _NOISE_DB, _OVER_NOISE_DB = 0.3, 8.0, 10.0, 3.0
_CLICK_SECONDS, _APART_SECONDS = 0.06, 0.3
_MARGIN_SECONDS = 0.1


def _power(audio: np.ndarray, hop: int) -> np.ndarray:
    """`[frames]`, over three hops. The variance leaves out any constant offset, and rumble."""
    power = audio[: len(audio) // hop * hop].reshape(-1, hop).var(axis=1)
    return np.convolve(np.pad(power, 1, mode="edge"), np.full(3, 1 / 3), "valid") + 1e-12


def speech_level(audio: np.ndarray, settings: MelSettings) -> float:
    """The RMS level in dB of full scale while there is speech, whatever silence lies round it."""
    power = _power(audio, settings.hop)
    level = power.mean()
    for _ in range(4):
        level = power[power >= level * 10 ** (-_ACTIVE_DB / 10)].mean()
    return float(10 * np.log10(level))


def _over_noise(audio: np.ndarray, level: float, settings: MelSettings) -> np.ndarray:
    decibels = 10 * np.log10(_power(audio, settings.hop)) - level
    threshold, span = -_AUDIBLE_DB, round(_NOISE_SECONDS / settings.frame_seconds)
    if len(decibels) > span:
        stretches = sliding_window_view(decibels, span)
        tops = stretches.max(axis=1)
        noise = tops[(tops < -_NOISE_DB) & (tops - stretches.min(axis=1) < _STEADY_DB)]
        if len(noise):
            threshold = max(threshold, noise.min() + _OVER_NOISE_DB)
    return decibels > threshold


def sounding_frames(audio: np.ndarray, level: float, settings: MelSettings) -> np.ndarray:
    """The numbers of the frames from the first sound to the last that are not silent."""
    hiss = np.diff(audio, prepend=audio[:1])  # here a fricative stands out from a hum
    frames = np.flatnonzero(
        _over_noise(audio, level, settings) | _over_noise(hiss, level, settings)
    )
    # A short sound far from the speech is a click, such as that of the button that stops recording.
    gaps = np.flatnonzero(np.diff(frames) * settings.frame_seconds > _APART_SECONDS)
    runs = [
        r for r in np.split(frames, gaps + 1) if len(r) * settings.frame_seconds > _CLICK_SECONDS
    ]
    return frames[(frames >= runs[0][0]) & (frames <= runs[-1][-1])] if runs else frames


def with_margin(first: int, last: int, frames: int, settings: MelSettings) -> range:
    """Which of `frames` to keep, when the sound runs from frame `first` to frame `last`."""
    margin = round(_MARGIN_SECONDS / settings.frame_seconds)
    return range(max(first - margin, 0), min(last + 1 + margin, frames))


def levelling_gain(audio: np.ndarray, level: float) -> float:
    """The decibels that bring speech at `level` to the target, or as near as its peak allows."""
    return min(TARGET_DB - level, float(-20 * np.log10(np.abs(audio).max() + 1e-9)))


def amplify(audio: np.ndarray, decibels: float) -> np.ndarray:
    return audio * np.float32(10 ** (decibels / 20))
