"""Log-mel spectrograms that match HiFi-GAN's, and frame energy."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.common.caches import move_unwritable_caches

MEL_FLOOR = 1e-5
SILENT_MEL, MEL_PER_DECIBEL = math.log(MEL_FLOOR), math.log(10) / 20


@dataclass(frozen=True)
class MelSettings:
    sample_rate: int = 22_050
    fft_size: int = 1024
    hop: int = 256
    bands: int = 80
    low_hz: float = 0.0
    high_hz: float = 8000.0

    @classmethod
    def at(cls, sample_rate: int) -> "MelSettings":
        """Frames of about 12 ms, in sizes that suit an FFT. 22,050 Hz gives HiFi-GAN's."""
        hop = 64 * round(cls.hop * sample_rate / cls.sample_rate / 64)
        return cls(sample_rate, 4 * hop, hop)

    @property
    def padding(self) -> int:
        """With this at each end, frame `i` is centred on the `i`th hop of the audio."""
        return (self.fft_size - self.hop) // 2

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.sample_rate


def mel_filterbank(settings: MelSettings) -> np.ndarray:
    """`[bands, bins]` Slaney filters. A voice stores them, so inference never imports librosa."""
    move_unwritable_caches()  # librosa cannot be imported unless numba has somewhere to write
    import librosa.filters

    return librosa.filters.mel(
        sr=settings.sample_rate,
        n_fft=settings.fft_size,
        n_mels=settings.bands,
        fmin=settings.low_hz,
        fmax=settings.high_hz,
    )


def split_frames(audio: np.ndarray, settings: MelSettings) -> np.ndarray:
    """A `[samples // hop, fft_size]` view of the audio, reflected at its ends."""
    padded = np.pad(audio, settings.padding, mode="reflect")
    return sliding_window_view(padded, settings.fft_size)[:: settings.hop]


def magnitudes(audio: np.ndarray, settings: MelSettings) -> np.ndarray:
    """`[frames, bins]`."""
    import scipy.fft  # twice as fast as NumPy's in float32, and slow to import

    window = np.hanning(settings.fft_size + 1)[:-1].astype(np.float32)
    spectrum = scipy.fft.rfft(split_frames(audio, settings) * window)
    return np.sqrt(spectrum.real**2 + spectrum.imag**2 + 1e-9)


def log_mel(magnitude: np.ndarray, filterbank: np.ndarray) -> np.ndarray:
    """`[frames, bins]` to `[frames, bands]`."""
    return np.log(np.maximum(magnitude @ filterbank.T, MEL_FLOOR))


def energy(magnitude: np.ndarray) -> np.ndarray:
    """`[frames]`: the norm of each frame's spectrum, in decibels."""
    return 10 * np.log10(np.einsum("fb,fb->f", magnitude, magnitude))
