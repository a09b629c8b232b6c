import numpy as np
import pytest
import torch

from fastspeech import audio
from fastspeech.audio.features.pitch import semitone_contour, track_pitch

SETTINGS = audio.MelSettings()


def voiced(hertz):
    """A buzz with a weak fundamental, which tempts a tracker to jump an octave."""
    phase = 2 * np.pi * np.cumsum(hertz) / SETTINGS.sample_rate
    weights = [0.3, 1.0, 0.5, 0.4, 0.2]
    return 0.2 * sum(w * np.sin(n * phase) for n, w in enumerate(weights, 1)).astype(np.float32)


@pytest.mark.parametrize("samples", [2205, 5120, 5375])
def test_mel_follows_hifi_gans_definition(samples):
    signal = 0.1 * torch.randn(samples)
    padded = torch.nn.functional.pad(signal[None].double(), (384, 384), mode="reflect")[0]
    window = torch.hann_window(1024, periodic=True, dtype=torch.float64)
    spectrum = torch.stft(padded, 1024, 256, window=window, center=False, return_complex=True)
    filters = audio.mel_filterbank(SETTINGS)
    expected = torch.from_numpy(filters).double() @ (spectrum.abs() ** 2 + 1e-9).sqrt()

    mel = audio.log_mel(audio.magnitudes(signal.numpy(), SETTINGS), filters)
    assert mel.shape == (samples // 256, 80)
    np.testing.assert_allclose(mel.T, expected.clamp(min=1e-5).log(), atol=1e-4)


def test_energy_is_in_decibels():
    signal = voiced(np.full(5000, 200.0))
    loud, quiet = (audio.energy(audio.magnitudes(s, SETTINGS)) for s in (signal, signal / 10))
    np.testing.assert_allclose(loud - quiet, 20, atol=0.01)


@pytest.mark.parametrize("start", [65, 110, 220, 420])
def test_pitch_follows_a_glide(start):
    hertz = np.geomspace(start, 1.4 * start, 22_050)
    found = track_pitch(voiced(hertz), SETTINGS)
    np.testing.assert_allclose(found[3:-3], hertz[128::256][: len(found)][3:-3], rtol=0.015)


def test_a_high_start_is_not_pulled_down_an_octave():
    hertz = np.concatenate([np.full(5120, 330.0), np.full(20_480, 170.0)])
    found = track_pitch(voiced(hertz), SETTINGS)
    np.testing.assert_allclose(found[3:17], 330, rtol=0.015)


def test_noise_and_silence_are_unvoiced_and_bridged():
    noise = np.random.default_rng(0).normal(0, 0.1, 5120).astype(np.float32)
    tones = [voiced(np.full(5120, hertz)) for hertz in (128.0, 160.0)]
    hertz = track_pitch(np.concatenate([tones[0], noise, 0 * noise, tones[1]]), SETTINGS)
    assert not hertz[23:57].any()
    assert 84 < semitone_contour(hertz)[40] < 12 * np.log2(160)
    assert np.isnan(semitone_contour(track_pitch(noise, SETTINGS))).all()
