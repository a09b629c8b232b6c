import numpy as np
import pytest
import soxr

from fastspeech import audio
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.audio.hum import remove_hum
from fastspeech.audio.levels import speech_level
from fastspeech.audio.quality import noise_and_bandwidth
from fastspeech.common import files

SETTINGS = audio.MelSettings()
RATE = SETTINGS.sample_rate


@pytest.fixture(scope="module")
def speech():
    """At -20 dB of full scale."""
    samples = audio.read_recording(files.bundled("data/demo/wavs/demo-002.ogg"), RATE).samples
    return samples * np.float32(10 ** ((-20 - speech_level(samples, SETTINGS)) / 20))


def tones(hertz, weights, count):
    phase = 2 * np.pi * hertz * np.arange(count) / RATE
    total = sum(weight * np.sin(n * phase + n) for n, weight in enumerate(weights, start=1))
    return (total / total.std()).astype(np.float32)


@pytest.mark.parametrize("hertz", [50.0, 49.92, 60.0, 60.05])
@pytest.mark.parametrize("weights", [[1], [0.3, 1, 0.3, 0.3], 1 / np.arange(1, 20)], ids=len)
def test_hum_is_measured_and_leaves_the_speakers_pitch(speech, hertz, weights):
    humming = speech + 0.01 * tones(hertz, weights, len(speech))
    _, hum = remove_hum(humming, RATE)
    assert (hum.mains, 10 * np.log10(hum.power)) == (round(hertz), pytest.approx(-40, abs=1))

    clean = track_pitch(speech, SETTINGS)

    def moved(**options):
        return np.mean(np.abs(track_pitch(humming, SETTINGS, **options) - clean) > 0.2 * clean)

    assert moved() < 0.05 < moved(hum_is_out=True)


@pytest.mark.parametrize("hertz", [100.0, 120.0])
def test_a_held_note_is_not_hum(hertz):
    note = 0.1 * tones(hertz, [1, 0.5, 0.3], RATE)
    np.testing.assert_allclose(track_pitch(note, SETTINGS)[3:-3], hertz, rtol=0.01)


@pytest.mark.parametrize("below", [15, 25])
@pytest.mark.parametrize("padding", [0, RATE])
def test_noise_is_measured_whatever_silence_an_editor_added(speech, below, padding):
    hiss = np.random.default_rng(0).normal(0, 10 ** ((-20 - below) / 20), len(speech))
    noise, _ = noise_and_bandwidth(np.pad(speech + hiss, padding), -20, SETTINGS)
    assert noise == pytest.approx(-below, abs=1.5)
    assert noise_and_bandwidth(np.pad(speech, padding), -20, SETTINGS)[0] < -35


@pytest.mark.parametrize("rate", [8000, 11_025, 16_000])
def test_bandwidth_is_that_of_the_lowest_rate_that_the_audio_has_had(speech, rate):
    narrowed = soxr.resample(soxr.resample(speech, RATE, rate), rate, RATE)
    assert noise_and_bandwidth(narrowed, -20, SETTINGS)[1] == pytest.approx(rate / 2, abs=300)
