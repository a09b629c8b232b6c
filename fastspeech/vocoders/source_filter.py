"""From what each frame is made of to a waveform: pulses and noise through a changing filter.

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
    SILENT_ENVELOPE,
    spreading,
)
from fastspeech.audio.features.mel import MEL_FLOOR, MEL_PER_DECIBEL, MelSettings
from fastspeech.ops.arithmetic import without_autocast
from fastspeech.ops.fourier import irfft, rfft

_PULSE_SAMPLES = 10  # to each side
_FADE_SHARE = 0.5  # of a hop, from one frame's filter to the next; a longer fade blurs onsets
_LOWEST_HZ, _HIGHEST_HZ = 30.0, 1400.0
_DELAY_SECONDS, _DELAYED_HZ = 0.002, 1500.0  # spreading a pulse so lowers its peak
_NOISE_FRAMES = 512  # the noise repeats after this many, which is too long to hear


class Features(NamedTuple):
    """What frames are made of. A model gives these side by side, as `[frames, FEATURES]`."""

    envelope: Tensor  # [frames, points] log amplitude
    aperiodicity: Tensor  # [frames, points] the share of noise in a voiced frame's power
    voicing: Tensor  # [frames, 1] from 0 to 1
    pitch: Tensor  # [frames, 1] semitones above 1 Hz

    @classmethod
    def of(cls, rows: Tensor) -> "Features":
        return cls(*rows.split(_WIDTHS, dim=1))

    def joined(self) -> Tensor:
        return torch.cat(self, dim=1)


_WIDTHS = [ENVELOPE_POINTS, APERIODICITY_POINTS, 1, 1]
FEATURES = sum(_WIDTHS)


def louder(rows: Tensor, decibels: float | Tensor) -> Tensor:
    own = Features.of(rows)
    return own._replace(envelope=own.envelope + decibels * MEL_PER_DECIBEL).joined()


def with_silence(rows: Tensor, before: int, after: int) -> Tensor:
    """Frames of silence at the ends. They keep the pitch, so that it does not swoop into them."""
    places = torch.arange(-before, len(rows) + after, device=rows.device)
    nearest = places.clamp(0, len(rows) - 1)
    own = Features.of(rows[nearest] if len(rows) else rows.new_zeros(len(places), FEATURES))
    silent = (places != nearest)[:, None] | (not len(rows))
    return own._replace(envelope=own.envelope.masked_fill(silent, SILENT_ENVELOPE)).joined()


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
    amplitude = spreading(ENVELOPE_POINTS, settings)
    # Minimum phase is linear in the log amplitude: it folds the cepstrum onto positive time.
    folding = np.concatenate([[1], np.full(size // 2 - 1, 2), [1], np.zeros(size // 2 - 1)])
    from_centre = (np.arange(2 * hop) + 0.5) / hop - 1
    hertz = np.fft.rfftfreq(size, 1 / settings.sample_rate)
    arrays = (
        amplitude,
        np.fft.rfft(np.fft.irfft(amplitude) * folding).imag,
        -2 * np.pi * _DELAY_SECONDS * (hertz + _DELAYED_HZ * np.expm1(-hertz / _DELAYED_HZ)),
        spreading(APERIODICITY_POINTS, settings),
        np.sin(np.pi / 2 * (0.5 + (0.5 - np.abs(from_centre)) / _FADE_SHARE).clip(0, 1)) ** 2,
        np.hanning(size + 1)[:-1],
        np.random.RandomState(0).randn(_NOISE_FRAMES, hop),  # NumPy never changes this stream
    )
    with torch.inference_mode(False):  # or no gradient could pass through them later
        return _Tables(*(torch.tensor(a, dtype=torch.float32, device=device) for a in arrays))


class Renderer:
    def __init__(self, settings: MelSettings, filterbank: Tensor) -> None:
        """`filterbank` is `[bands, bins]`, for `mel`."""
        self.settings, self._filterbank = settings, filterbank

    def __call__(self, rows: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        """`[frames, FEATURES]` to `[frames * hop]`. The same rows always give the same audio.

        With `start` and `stop`, it works out only those frames' samples of that audio.
        """
        with without_autocast(rows):
            rows, hop = rows.float(), self.settings.hop
            if not start and stop is None:
                return self._render(rows, 0, None)
            # A frame's response is four hops long, and begins one hop before the frame.
            first, last = max(start - 2, 0), None if stop is None else stop + 1
            audio = self._render(rows, first, last)
            return audio[(start - first) * hop : None if stop is None else (stop - first) * hop]

    def mel(self, audio: Tensor) -> Tensor:
        """`[frames * hop]` to its `[frames, bands]` log-mel, as HiFi-GAN's, but silent outside."""
        settings = self.settings
        with without_autocast(audio):
            hops = functional.pad(audio, (settings.padding,) * 2).reshape(-1, settings.hop)
            frames = _neighbours(hops, settings.fft_size // settings.hop)
            real, imaginary = rfft(frames * _tables(settings, audio.device).window)
            magnitude = (real * real + imaginary * imaginary + 1e-9).sqrt()
            return (magnitude @ self._filterbank.to(audio.device).T).clamp(min=MEL_FLOOR).log()

    def _render(self, rows: Tensor, first: int, last: int | None) -> Tensor:
        tables, hop = _tables(self.settings, rows.device), self.settings.hop
        pulses = self._pulses(Features.of(rows).pitch, first, last)
        own = Features.of(rows[first:last])
        numbers = torch.arange(pulses.shape[0], device=rows.device) + first
        noise = tables.noise[numbers % _NOISE_FRAMES]

        def spectra(source: Tensor) -> tuple[Tensor, Tensor]:
            faded = _neighbours(source, 2) * tables.fade
            return self._rfft(functional.pad(faded, (hop // 2, 3 * hop // 2)))

        periodic = (own.voicing * (1 - own.aperiodicity @ tables.bands)).clamp(0, 1)
        shares = (periodic + 1e-10).sqrt(), (1 - periodic + 1e-10).sqrt()
        real, imaginary = (
            shares[0] * pulse + shares[1] * hiss
            for pulse, hiss in zip(spectra(pulses), spectra(noise), strict=True)
        )
        gain = (own.envelope @ tables.amplitude).exp()
        phase = own.envelope @ tables.phase + tables.dispersion
        cos, sin = gain * phase.cos(), gain * phase.sin()
        responses = self._irfft(real * cos - imaginary * sin, real * sin + imaginary * cos)
        parts = responses.split(hop, dim=1)
        total = sum(functional.pad(part, (0, 0, at, 3 - at)) for at, part in enumerate(parts))
        return total[1:-2].flatten()  # type: ignore[index]

    def _rfft(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return rfft(rows)

    def _irfft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        return irfft(real, imaginary, 4 * self.settings.hop)

    def _pulses(self, pitch: Tensor, first: int, last: int | None) -> Tensor:
        """Of power 1 and mean 0. Row i is the `hop` samples that lead up to frame i's centre."""
        hop = self.settings.hop
        rates = (2 ** (pitch.double() / 12)).clamp(_LOWEST_HZ, _HIGHEST_HZ)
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


def _neighbours(rows: Tensor, count: int) -> Tensor:
    """Each row with the `count - 1` that follow it."""
    return torch.cat([rows[at : at + 1 - count or None] for at in range(count)], dim=1)
