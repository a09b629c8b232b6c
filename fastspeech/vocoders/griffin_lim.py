"""Fast Griffin-Lim (Perraudin, Balazs and Søndergaard, 2013): a vocoder that needs no training."""

import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.audio import MelSettings

_MOMENTUM = 0.99
_UNMIXING_STEPS = 20
_MIN_ITERATIONS = 12  # as good as librosa's usual 32
_LOW_LATENCY_FRAMES = 450  # `low_latency` does no more work than for this many


class GriffinLim:
    """Finds a phase for the magnitudes that a mel implies."""

    def __init__(self, settings: MelSettings, filterbank: Tensor, iterations: int = 48) -> None:
        """`filterbank` is `[bands, bins]`, on the device to work on."""
        self._settings, self._filterbank, self._iterations = settings, filterbank, iterations
        self._window = torch.hann_window(settings.fft_size, device=filterbank.device)

    def low_latency(self, mel: Tensor) -> Tensor:
        """Vocode a long mel with fewer iterations, for a listener who is waiting."""
        iterations = self._iterations * _LOW_LATENCY_FRAMES // max(len(mel), _LOW_LATENCY_FRAMES)
        return GriffinLim(self._settings, self._filterbank, max(iterations, _MIN_ITERATIONS))(mel)

    def __call__(self, mel: Tensor) -> Tensor:
        """Vocode `[frames, bands]` to `[frames * hop]`. The same mel gives the same audio."""
        size, hop, padding = self._settings.fft_size, self._settings.hop, self._settings.padding
        magnitude = self._magnitude(mel.float().exp())
        overlap = self._overlap_add(self._window.square().expand(len(mel), -1)).clamp(min=0.1)

        def audio(spectrum: Tensor) -> Tensor:
            frames = torch.fft.irfft(spectrum.sgn() * magnitude) * self._window
            return self._overlap_add(frames) / overlap

        generator = torch.Generator().manual_seed(0)
        start = torch.randn(magnitude.shape, dtype=torch.complex64, generator=generator)
        spectrum = previous = start.to(magnitude.device) * 1e-9
        for _ in range(self._iterations):
            consistent = torch.fft.rfft(audio(spectrum).unfold(0, size, hop) * self._window)
            spectrum = consistent.sub(previous, alpha=_MOMENTUM / (1 + _MOMENTUM))
            previous = consistent
        return audio(spectrum)[padding : padding + len(mel) * hop]

    def _magnitude(self, mel: Tensor) -> Tensor:
        """Find a non-negative `[frames, bins]` spectrum with this mel, by Richardson-Lucy steps."""
        filters = self._filterbank
        spread = filters / filters.sum(dim=0).clamp(min=1e-12)
        magnitude = (mel / filters.sum(dim=1)) @ spread
        for _ in range(_UNMIXING_STEPS):
            magnitude = magnitude * ((mel / (magnitude @ filters.T).clamp(min=1e-12)) @ spread)
        return magnitude

    def _overlap_add(self, frames: Tensor) -> Tensor:
        parts = frames.unflatten(1, (-1, self._settings.hop))
        count = parts.shape[1]
        total = functional.pad(parts[:, 0], (0, 0, 0, count - 1))
        for shift in range(1, count):
            total[shift : shift + len(frames)] += parts[:, shift]
        return total.flatten()
