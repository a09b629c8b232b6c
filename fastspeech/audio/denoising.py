"""Lowering a recording's steady noise, by Wiener filtering."""

import numpy as np

from fastspeech.audio.features.mel import MelSettings

_QUIET_SHARE = 0.1  # of the frames, which are taken to hold only the noise
_OVERESTIMATE = 1.5  # since the quietest frames lie below the noise's mean
_SMOOTHING = (5, 5)  # bins and frames, against the warbling of single bins


def reduce_noise(audio: np.ndarray, decibels: float, settings: MelSettings) -> np.ndarray:
    """Return `audio` with its steady noise lowered by up to `decibels`."""
    from scipy.ndimage import uniform_filter
    from scipy.signal import istft, stft

    sizes = {"nperseg": settings.fft_size, "noverlap": settings.fft_size - settings.hop}
    spectra = stft(audio, **sizes)[2]
    power = np.square(np.abs(spectra))
    # The first term notices a faint, wide sound, and the second a narrow one, such as a hummed m.
    level = np.log(power + 1e-20).mean(axis=0) + np.log(power.mean(axis=0) + 1e-20)
    noise = power[:, level <= np.quantile(level, _QUIET_SHARE)].mean(axis=1, keepdims=True)
    gain = 1 - _OVERESTIMATE * noise / (uniform_filter(power, _SMOOTHING).clip(0) + 1e-20)
    gain = np.sqrt(gain.clip(10 ** (-decibels / 10)))
    return istft(spectra * gain, **sizes)[1][: len(audio)].astype(np.float32)
