from itertools import pairwise

import numpy as np
import pytest
import torch

from fastspeech import audio
from fastspeech.audio.features.envelope import SILENT_ENVELOPE, analyse
from fastspeech.audio.features.pitch import semitone_contour, track_pitch
from fastspeech.vocoders import source_filter as rendering
from fastspeech.vocoders.source_filter import FrameFeatures, Renderer

RATES = [16_000, 22_050, 24_000, 44_100, 48_000]


def renderer_at(rate=22_050):
    settings = audio.MelSettings.at(rate)
    return Renderer(settings, torch.from_numpy(audio.mel_filterbank(settings)))


def vowel(frames=90, hertz=(130.0, 180.0), noise=0.0, rate=22_050):
    """Two formants on a falling spectrum, with a gliding pitch. It is the same at every rate."""
    points = torch.arange(80.0) * float(np.log1p(rate / 1400) / np.log1p(22_050 / 1400))
    bumps = sum(1.5 * (-(((points - at) / 5) ** 2)).exp() for at in (20, 42))
    pitch = torch.linspace(*(12 * np.log2(end) for end in hertz), frames)[:, None]
    envelope = (bumps - 2 - 0.03 * points).expand(frames, -1)
    return FrameFeatures(envelope, torch.full((frames, 8), noise), torch.ones(frames, 1), pitch)


@pytest.mark.parametrize("rate", RATES)
def test_analysis_finds_what_was_rendered(rate):
    renderer, given = renderer_at(rate), vowel(rate=rate)
    samples, settings = renderer(given.joined()).numpy(), renderer.settings
    assert len(samples) == 90 * settings.hop
    contour = semitone_contour(track_pitch(samples, settings))
    envelope, aperiodicity = analyse(samples, contour, settings)
    inner = slice(4, -4)
    np.testing.assert_allclose(contour[inner], given.pitch[inner, 0], atol=0.05)
    # In nepers: 0.15 is 1.3 dB. Pulses have nothing below their pitch, and roll off at the top.
    np.testing.assert_allclose(envelope[inner, 8:-4], given.envelope[inner, 8:-4], atol=0.15)
    assert aperiodicity[inner, :4].mean() < 0.03


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_share_of_noise_is_measured_again(share):
    renderer, given = renderer_at(), vowel(200, (150.0, 150.0), share)
    samples = renderer(given.joined()).numpy()
    _, found = analyse(samples, given.pitch[:, 0].numpy(), renderer.settings)
    assert found[4:-4, 3:].mean() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("voicing", [0.0, 0.5, 1.0])
def test_a_flat_envelope_is_the_audios_level_whatever_the_voicing(voicing):
    flat = vowel()._replace(envelope=torch.full((90, 80), -3.0))
    samples = renderer_at()(flat._replace(voicing=flat.voicing * voicing).joined())
    assert float(samples.std()) == pytest.approx(np.exp(-3), rel=0.05)
    assert abs(float(samples.mean())) < 1e-3


def test_a_sound_lies_at_its_own_frames():
    rows = vowel(10, noise=1.0).joined()
    rows[torch.arange(10) != 5, :80] = SILENT_ENVELOPE
    energy = renderer_at()(rows).view(10, -1).square().sum(dim=1)
    assert energy[5] > 0.85 * energy.sum()


def test_pieces_join_into_the_whole_however_late_they_lie():
    renderer, rows = renderer_at(), vowel(3000, noise=0.2).joined()
    rows[:, :80] += 0.3 * torch.randn(3000, 80)
    cuts = torch.tensor([0, 1, 2, 40, 2990, 2999, 3000])
    pieces = [renderer.between(rows, start, stop) for start, stop in pairwise(cuts)]
    torch.testing.assert_close(torch.cat(pieces), renderer(rows), atol=1e-6, rtol=0)


def test_its_mel_is_the_corpuss_away_from_the_ends():
    renderer = renderer_at()
    samples, settings = renderer(vowel(noise=0.2).joined()), renderer.settings
    magnitudes = audio.magnitudes(samples.numpy(), settings)
    expected = audio.log_mel(magnitudes, audio.mel_filterbank(settings))
    np.testing.assert_allclose(renderer.mel(samples)[2:-2], expected[2:-2], atol=1e-3)


def test_gradients_through_it_can_find_an_envelope(device):
    renderer, true = renderer_at(), vowel(12, noise=0.2)
    with torch.inference_mode():  # what it keeps from here must serve autograd too
        renderer(true.joined().to(device))
    target = renderer.mel(renderer(true.joined().to(device)))
    rows = true._replace(envelope=torch.full((12, 80), -3.0)).joined().to(device).requires_grad_()
    optimizer, losses = torch.optim.Adam([rows], 0.1), []
    for _ in range(30):
        optimizer.zero_grad()
        losses.append((renderer.mel(renderer(rows)) - target).abs().mean())
        losses[-1].backward()
        assert all(part.isfinite().all() and part.any() for part in FrameFeatures.of(rows.grad))
        rows.grad[:, 80:] = 0
        optimizer.step()
    assert losses[-1] < 0.2 * losses[0]


def test_it_never_waits_for_its_device():
    renderer = renderer_at()
    assert renderer.mel(renderer(vowel().joined().to("meta"))).shape == (90, 80)


@pytest.mark.gpu
def test_a_gpu_renders_what_a_cpu_does():
    renderer, rows = renderer_at(), vowel(noise=0.2).joined()
    torch.testing.assert_close(renderer(rows.cuda()).cpu(), renderer(rows), atol=2e-3, rtol=0)


def test_spreading_a_pulse_lowers_its_peak_and_keeps_its_power(monkeypatch):
    rows = vowel()._replace(envelope=torch.full((90, 80), -3.0)).joined()
    spread = renderer_at()(rows)
    monkeypatch.setattr(rendering, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(rendering, "_tables", rendering._tables.__wrapped__)
    plain = renderer_at()(rows)
    assert spread.abs().max() < 0.9 * plain.abs().max()
    assert float(spread.std()) == pytest.approx(float(plain.std()), rel=0.01)
