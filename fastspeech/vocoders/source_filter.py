"""The renderer: a source-filter vocoder, which passes pulses and noise through a changing filter.

It has no weights. Every shape follows from the number of frames, so it can be captured and traced.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.audio.features.envelope import (
    APERIODICITY_POINTS,
    ENVELOPE_POINTS,
    mel_interpolation_matrix,
)
from fastspeech.audio.features.mel import MEL_FLOOR, MelSettings
from fastspeech.ops.arithmetic import without_autocast
from fastspeech.ops.fourier import irfft, rfft

_PULSE_SAMPLES = 10  # to each side
_FADE_SHARE = 0.5  # of a hop, from one frame's filter to the next; a longer fade blurs onsets
_MIN_HZ = 30.0
_MAX_HZ = 1400.0
# Delaying the low frequencies spreads a pulse, which lowers its peak.
_DELAY_SECONDS = 0.002
_DELAYED_HZ = 1500.0
_NOISE_FRAMES = 512  # the noise repeats after this many, which is too long to hear


class FrameFeatures(NamedTuple):
    """The source-filter features of frames. They lie side by side, as `[frames, CHANNELS]`."""

    envelope: Tensor  # [frames, points] log amplitude
    aperiodicity: Tensor  # [frames, points] the share of noise in a voiced frame's power
    voicing: Tensor  # [frames, 1] from 0 to 1
    pitch: Tensor  # [frames, 1] semitones above 1 Hz

    @classmethod
    def of(cls, rows: Tensor) -> "FrameFeatures":
        return cls(*rows.split(_WIDTHS, dim=1))

    def joined(self) -> Tensor:
        return torch.cat(self, dim=1)


_WIDTHS = [ENVELOPE_POINTS, APERIODICITY_POINTS, 1, 1]
CHANNELS = sum(_WIDTHS)


class _Tables(NamedTuple):
    amplitude: Tensor  # [envelope points, bins] to the filter's log amplitude
    phase: Tensor  # [envelope points, bins] to its minimum phase
    dispersion: Tensor  # [bins] the phase of an all-pass filter
    bands: Tensor  # [aperiodicity points, bins]
    fade: Tensor  # [2 * hop]
    window: Tensor  # [fft_size] the mel's
    noise: Tensor  # [_NOISE_FRAMES, hop]


@cache
def _tables(settings: MelSettings, device: torch.device) -> _Tables:
    size, hop = settings.fft_size, settings.hop
    amplitude = mel_interpolation_matrix(ENVELOPE_POINTS, settings)
    # Minimum phase is linear in the log amplitude: it folds the cepstrum onto positive time.
    folding = np.concatenate([[1], np.full(size // 2 - 1, 2), [1], np.zeros(size // 2 - 1)])
    from_centre = (np.arange(2 * hop) + 0.5) / hop - 1
    hertz = np.fft.rfftfreq(size, 1 / settings.sample_rate)
    arrays = (
        amplitude,
        np.fft.rfft(np.fft.irfft(amplitude) * folding).imag,
        -2 * np.pi * _DELAY_SECONDS * (hertz + _DELAYED_HZ * np.expm1(-hertz / _DELAYED_HZ)),
        mel_interpolation_matrix(APERIODICITY_POINTS, settings),
        np.sin(np.pi / 2 * (0.5 + (0.5 - np.abs(from_centre)) / _FADE_SHARE).clip(0, 1)) ** 2,
        np.hanning(size + 1)[:-1],
        np.random.RandomState(0).randn(_NOISE_FRAMES, hop),  # NumPy never changes this stream
    )
    with torch.inference_mode(False):  # or no gradient could pass through them later
        return _Tables(*(torch.tensor(a, dtype=torch.float32, device=device) for a in arrays))


class Renderer:
    """Makes audio from `FrameFeatures`, and measures the mel of that audio."""

    def __init__(self, settings: MelSettings, filterbank: Tensor) -> None:
        """`filterbank` is `[bands, bins]`, for `mel`."""
        if settings.fft_size != 4 * settings.hop or settings.hop % 2:
            raise ValueError("the renderer needs an even hop, and a window of four")
        self.settings, self._filterbank = settings, filterbank

    def __call__(self, rows: Tensor) -> Tensor:
        """Render `[frames, CHANNELS]` as `[frames * hop]` samples, always the same ones."""
        with without_autocast(rows):
            return self._render(rows.float(), 0, None)

    def between(self, rows: Tensor, start: Tensor, stop: Tensor) -> Tensor:
        """Work out only the samples of the frames from `start` to `stop`, of all that audio."""
        # A frame's response is four hops long, and begins one hop before the frame.
        first, hop = (start - 2).clamp(min=0), self.settings.hop
        with without_autocast(rows):
            audio = self._render(rows.float(), first, stop + 1)
        return audio[(start - first) * hop : (stop - first) * hop]

    def mel(self, audio: Tensor) -> Tensor:
        """Return the `[frames, bands]` log-mel: HiFi-GAN's, with silence outside the audio."""
        settings = self.settings
        with without_autocast(audio):
            hops = functional.pad(audio, (settings.padding,) * 2).reshape(-1, settings.hop)
            frames = _with_next(hops, settings.fft_size // settings.hop)
            real, imaginary = rfft(
                frames * _tables(settings, audio.device).window, settings.fft_size
            )
            magnitude = (real * real + imaginary * imaginary + 1e-9).sqrt()
            return (magnitude @ self._filterbank.to(audio.device).T).clamp(min=MEL_FLOOR).log()

    def _render(self, rows: Tensor, first: Tensor | int, last: Tensor | None) -> Tensor:
        tables, hop = _tables(self.settings, rows.device), self.settings.hop
        pulses = self._pulses(FrameFeatures.of(rows).pitch, first, last)
        features = FrameFeatures.of(rows[first:last])
        numbers = torch.arange(pulses.shape[0], device=rows.device) + first
        noise = tables.noise[numbers % _NOISE_FRAMES]

        def spectra(source: Tensor) -> tuple[Tensor, Tensor]:
            faded = _with_next(source, 2) * tables.fade
            return rfft(functional.pad(faded, (hop // 2, 3 * hop // 2)), 4 * hop)

        periodic = (features.voicing * (1 - features.aperiodicity @ tables.bands)).clamp(0, 1)
        shares = (periodic + 1e-10).sqrt(), (1 - periodic + 1e-10).sqrt()
        real, imaginary = (
            shares[0] * pulse + shares[1] * hiss
            for pulse, hiss in zip(spectra(pulses), spectra(noise), strict=True)
        )
        gain = (features.envelope @ tables.amplitude).exp()
        phase = features.envelope @ tables.phase + tables.dispersion
        cos, sin = gain * phase.cos(), gain * phase.sin()
        responses = irfft(real * cos - imaginary * sin, real * sin + imaginary * cos, 4 * hop)
        parts = responses.split(hop, dim=1)
        total = sum(functional.pad(part, (0, 0, at, 3 - at)) for at, part in enumerate(parts))
        return total[1:-2].flatten()  # type: ignore[index]

    def _pulses(self, pitch: Tensor, first: Tensor | int, last: Tensor | None) -> Tensor:
        """Return pulses of power 1 and mean 0. Row i is the hop that ends at frame i's centre."""
        hop = self.settings.hop
        rates = (2 ** (pitch.double() / 12)).clamp(_MIN_HZ, _MAX_HZ)
        rates = torch.cat([rates[:1], rates, rates[-1:]]) / self.settings.sample_rate
        # Whole cycles are dropped in fp64, so that fp32 is enough within a row at any length.
        cycles = hop * (rates[:-1] + rates[1:]) / 2
        opening = cycles.cumsum(0) - cycles
        wanted = slice(first, None if last is None else last + 1)
        opening, before, after = (
            part[wanted].float() for part in (opening - opening.floor(), rates[:-1], rates[1:])
        )
        samples = torch.arange(hop, device=pitch.device)
        rate = before + (after - before) * (samples / hop)
        phase = opening + (before + rate) * (samples / 2)
        # A windowed sinc about the nearest pulse, which may fall between samples.
        angle = torch.pi * ((phase - phase.round()) / rate).abs().clamp(1e-4, _PULSE_SAMPLES)
        pulse = angle.sin() / angle * (0.5 + 0.5 * (angle / _PULSE_SAMPLES).cos())
        return (pulse - rate) / rate.sqrt()


def _with_next(rows: Tensor, count: int) -> Tensor:
    """Join each row with the `count - 1` that follow it."""
    return torch.cat([rows[at : at + 1 - count or None] for at in range(count)], dim=1)
