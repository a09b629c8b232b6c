"""Fast Griffin-Lim (Perraudin, Balazs and Søndergaard, 2013): a vocoder that needs no training.

It works on NumPy's arrays or torch's, through the functions that the two have in common.
"""

from importlib import import_module
from typing import Any

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.audio.fourier import overlap_add

Tensor = Any  # of the filterbank's library

GRIFFIN_LIM = "griffin_lim"
_MOMENTUM = 0.99
_UNMIXING_STEPS = 20
_MIN_ITERATIONS = 12  # as good as librosa's usual 32
_LOW_LATENCY_FRAMES = 450  # `low_latency` does no more work than for this many


class GriffinLim:
    """Finds a phase for the magnitudes that a mel implies."""

    def __init__(self, settings: MelSettings, filterbank: Tensor, iterations: int = 48) -> None:
        """`filterbank` is `[bands, bins]`, on the device to work on."""
        self._settings, self._filterbank, self._iterations = settings, filterbank, iterations
        is_numpy = isinstance(filterbank, np.ndarray)
        self._xp: Any = np if is_numpy else import_module("torch")
        self._kind = {"dtype": filterbank.dtype} | (
            {} if is_numpy else {"device": filterbank.device}
        )
        self._window = self._xp.asarray(np.hanning(settings.fft_size + 1)[:-1], **self._kind)

    def low_latency(self, mel: Tensor) -> Tensor:
        """Vocode a long mel with fewer iterations, for a listener who is waiting."""
        iterations = self._iterations * _LOW_LATENCY_FRAMES // max(len(mel), _LOW_LATENCY_FRAMES)
        return GriffinLim(self._settings, self._filterbank, max(iterations, _MIN_ITERATIONS))(mel)

    def __call__(self, mel: Tensor) -> Tensor:
        """Vocode `[frames, bands]` to `[frames * hop]`. The same mel gives the same audio."""
        xp, hop, padding = self._xp, self._settings.hop, self._settings.padding
        magnitude = self._magnitude(xp.exp(xp.asarray(mel, **self._kind)))
        overlap = overlap_add(xp.tile(self._window**2, (len(mel), 1)), hop, xp).clip(min=0.1)

        def audio(spectrum: Tensor) -> Tensor:
            power = spectrum.real**2 + spectrum.imag**2
            frames = xp.fft.irfft(spectrum * (magnitude / xp.sqrt(power + 1e-36))) * self._window
            return overlap_add(frames, hop, xp) / overlap

        start = np.random.default_rng(0).standard_normal((2, *magnitude.shape), np.float32)
        real, imaginary = xp.asarray(1e-12 * start, **self._kind)
        spectrum = previous = real + 1j * imaginary
        for _ in range(self._iterations):
            # Only the phase is kept, so the scale is free, and this one keeps NumPy in fp32.
            consistent = xp.fft.rfft(self._frames(audio(spectrum)) * self._window, norm="forward")
            spectrum = consistent - _MOMENTUM / (1 + _MOMENTUM) * previous
            previous = consistent
        return audio(spectrum)[padding : padding + len(mel) * hop]

    def _magnitude(self, mel: Tensor) -> Tensor:
        """Find a non-negative `[frames, bins]` spectrum with this mel, by Richardson-Lucy steps."""
        filters = self._filterbank
        spread = filters / filters.sum(0).clip(min=1e-12)
        magnitude = (mel / filters.sum(1)) @ spread
        for _ in range(_UNMIXING_STEPS):
            magnitude = magnitude * ((mel / (magnitude @ filters.T).clip(min=1e-12)) @ spread)
        return magnitude

    def _frames(self, audio: Tensor) -> Tensor:
        hops, count = audio.reshape(-1, self._settings.hop), len(self._window) // self._settings.hop
        return self._xp.hstack([hops[at : len(hops) + at + 1 - count] for at in range(count)])
