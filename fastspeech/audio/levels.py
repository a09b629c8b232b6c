"""How loud a recording's speech is, and where it starts and stops."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.features.mel import MelSettings

TARGET_DB = -20.0  # LJSpeech's own level, which public vocoders are trained on
_ACTIVE_DB = 16.0  # below the level of speech, as in ITU-T P.56
_AUDIBLE_DB = 40.0  # likewise: the weakest fricatives are about 30 dB down
# A stretch this long, steady and far below the speech is the room's noise, and no fricative.
_NOISE_SECONDS = 0.3
_STEADY_DB = 8.0
_NOISE_DB = 10.0
_OVER_NOISE_DB = 3.0  # the least by which a sound exceeds that noise
_CLICK_SECONDS = 0.06
_CLICK_GAP_SECONDS = 0.3
_MARGIN_SECONDS = 0.1


def _power(audio: np.ndarray, hop: int) -> np.ndarray:
    """Return each frame's power over three hops, without any constant offset or rumble."""
    power = audio[: len(audio) // hop * hop].reshape(-1, hop).var(axis=1)
    return np.convolve(np.pad(power, 1, mode="edge"), np.full(3, 1 / 3), "valid") + 1e-12


def speech_level(audio: np.ndarray, settings: MelSettings) -> float:
    """Return the RMS level of the speech in dB of full scale, whatever silence surrounds it."""
    power = _power(audio, settings.hop)
    level = power.mean()
    for _ in range(4):
        level = power[power >= level * 10 ** (-_ACTIVE_DB / 10)].mean()
    return float(10 * np.log10(level))


def _is_above_noise(audio: np.ndarray, level: float, settings: MelSettings) -> np.ndarray:
    """Return whether each frame is audible, beside speech at `level` and the room's noise."""
    decibels = 10 * np.log10(_power(audio, settings.hop)) - level
    threshold, span = -_AUDIBLE_DB, round(_NOISE_SECONDS / settings.frame_seconds)
    if len(decibels) > span:
        stretches = sliding_window_view(decibels, span)
        tops = stretches.max(axis=1)
        noise = tops[(tops < -_NOISE_DB) & (tops - stretches.min(axis=1) < _STEADY_DB)]
        if len(noise):
            threshold = max(threshold, noise.min() + _OVER_NOISE_DB)
    return decibels > threshold


def non_silent_frames(audio: np.ndarray, level: float, settings: MelSettings) -> np.ndarray:
    """Return the indices of the frames that are not silent, without clicks at either end."""
    hiss = np.diff(audio, prepend=audio[:1])  # here a fricative stands out from a hum
    frames = np.flatnonzero(
        _is_above_noise(audio, level, settings) | _is_above_noise(hiss, level, settings)
    )
    # A short sound far from the speech is a click, such as that of the button that stops recording.
    gaps = np.flatnonzero(np.diff(frames) * settings.frame_seconds > _CLICK_GAP_SECONDS)
    runs = [
        r for r in np.split(frames, gaps + 1) if len(r) * settings.frame_seconds > _CLICK_SECONDS
    ]
    return frames[(frames >= runs[0][0]) & (frames <= runs[-1][-1])] if runs else frames


def with_margin(first: int, last: int, frames: int, settings: MelSettings) -> range:
    """Return the frames from `first` to `last` and a margin, within a clip of `frames`."""
    margin = round(_MARGIN_SECONDS / settings.frame_seconds)
    return range(max(first - margin, 0), min(last + 1 + margin, frames))


def levelling_gain(audio: np.ndarray, level: float) -> float:
    """Return the decibels that bring speech at `level` to the target, as far as peaks allow."""
    return min(TARGET_DB - level, float(-20 * np.log10(np.abs(audio).max() + 1e-9)))


def amplify(audio: np.ndarray, decibels: float) -> np.ndarray:
    return audio * np.float32(10 ** (decibels / 20))
