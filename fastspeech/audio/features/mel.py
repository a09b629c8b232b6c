"""Log-mel spectrograms that match HiFi-GAN's, and frame energy."""

import math
from contextlib import suppress
from dataclasses import astuple, dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio.fourier import rfft
from fastspeech.common import files
from fastspeech.common.caches import move_unwritable_caches
from fastspeech.common.digests import digest

MEL_FLOOR = 1e-5
SILENT_MEL = math.log(MEL_FLOOR)
MEL_PER_DECIBEL = math.log(10) / 20


@dataclass(frozen=True)
class MelSettings:
    """The sample rate, frames and bands of a spectrogram. The defaults are HiFi-GAN's."""

    sample_rate: int = 22_050
    fft_size: int = 1024
    hop: int = 256
    bands: int = 80
    low_hz: float = 0.0
    high_hz: float = 8000.0

    @classmethod
    def at(cls, sample_rate: int) -> "MelSettings":
        """Return settings for `sample_rate`, with frames of about 12 ms that suit an FFT."""
        hop = 64 * round(cls.hop * sample_rate / cls.sample_rate / 64)
        return cls(sample_rate, 4 * hop, hop)

    @property
    def padding(self) -> int:
        """The samples to add at each end, so that frame `i` is centred on the `i`th hop."""
        return (self.fft_size - self.hop) // 2

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.sample_rate


def mel_filterbank(settings: MelSettings) -> np.ndarray:
    """Return `[bands, bins]` Slaney filters. A voice stores them, so inference needs no librosa."""
    path = files.cache_root() / "filters" / f"{digest(astuple(settings))[:16]}.npy"
    with suppress(OSError, EOFError, ValueError):  # kept, since librosa takes a second to import
        return np.load(path)
    filters = _librosas_filters(settings)
    with suppress(OSError):  # then the next command works them out too
        path.parent.mkdir(exist_ok=True)
        with files.replacing(path) as partial:
            np.save(partial, filters)
    return filters


def _librosas_filters(settings: MelSettings) -> np.ndarray:
    move_unwritable_caches()  # librosa cannot be imported unless numba has somewhere to write
    import librosa.filters

    return librosa.filters.mel(
        sr=settings.sample_rate,
        n_fft=settings.fft_size,
        n_mels=settings.bands,
        fmin=settings.low_hz,
        fmax=settings.high_hz,
    )


def magnitudes(audio: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return the `[samples // hop, bins]` STFT magnitudes of audio reflected at its ends."""
    padded = np.pad(audio, settings.padding, mode="reflect")
    frames = sliding_window_view(padded, settings.fft_size)[:: settings.hop]
    window = np.hanning(settings.fft_size + 1)[:-1].astype(np.float32)
    spectrum = rfft(frames * window)
    return np.sqrt(np.abs(spectrum) ** 2 + 1e-9).astype(frames.dtype, copy=False)


def log_mel(magnitude: np.ndarray, filterbank: np.ndarray) -> np.ndarray:
    """Turn `[frames, bins]` magnitudes into a `[frames, bands]` log-mel spectrogram."""
    return np.log(np.maximum(magnitude @ filterbank.T, MEL_FLOOR))


def energy(magnitude: np.ndarray) -> np.ndarray:
    """Return the `[frames]` norms of `[frames, bins]` magnitudes, in decibels."""
    return 10 * np.log10(np.einsum("fb,fb->f", magnitude, magnitude))
