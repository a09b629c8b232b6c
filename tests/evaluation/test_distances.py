import numpy as np
import pytest
import scipy.signal

from fastspeech.audio import MelSettings
from fastspeech.evaluation.distances import TimedAudio, _cepstra, compare, warp
from fastspeech.text import Timing
from fastspeech.voice import VoiceFile

SETTINGS = MelSettings()


@pytest.fixture(scope="module")
def vowels(run):
    filterbank = VoiceFile.load(run).filterbank

    def make(hertz=150.0, seconds=0.3, formants=(500, 2000), gain=0.1):
        time = np.arange(int(seconds * SETTINGS.sample_rate)) / SETTINGS.sample_rate
        buzz = sum(np.sin(2 * np.pi * hertz * k * time) / k for k in range(1, int(9000 / hertz)))
        filters = [scipy.signal.iirpeak(f, 2, SETTINGS.sample_rate) for f in formants]
        audio = gain * np.concatenate([scipy.signal.lfilter(*f, buzz) for f in filters])
        phones = [Timing(name, i * seconds, (i + 1) * seconds) for i, name in enumerate("ai")]
        return TimedAudio(audio.astype(np.float32), phones, SETTINGS, filterbank)

    return make


def test_warping_finds_the_cheapest_path():
    random = np.random.default_rng(0)
    for shape in [(1, 1), (1, 5), (5, 1), *random.integers(2, 12, (20, 2))]:
        costs, best = random.random(shape), {(-1, -1): 0.0}
        for i, j in np.ndindex(*shape):
            before = [(i - 1, j), (i, j - 1), (i - 1, j - 1)]
            best[i, j] = costs[i, j] + min(best.get(cell, np.inf) for cell in before)
        assert costs[warp(costs)].sum() == pytest.approx(best[i, j])


def test_distortion_is_the_rms_difference_of_spectra_in_decibels():
    ripple = 3 * np.cos(np.pi * 4 * (np.arange(80) + 0.5) / 80)
    flat, rippled = _cepstra(np.stack([np.zeros(80), ripple * np.log(10) / 20]))
    assert np.linalg.norm(flat - rippled) == pytest.approx(3 / np.sqrt(2))


def test_the_level_changes_nothing(vowels):
    found = compare(vowels(gain=0.4), vowels())
    assert max(found.mcd_db, found.pitch_error_semitones, found.duration_error_ms) < 0.05


def test_each_measure_answers_to_its_own_fault(vowels):
    slow = compare(vowels(seconds=0.45), vowels())
    high = compare(vowels(hertz=150 * 2 ** (2 / 12)), vowels())
    wrong = compare(vowels(formants=(1000, 4000)), vowels())
    assert slow.duration_error_ms == pytest.approx(150) and slow.pitch_error_semitones < 0.1
    assert high.pitch_error_semitones == pytest.approx(2, abs=0.1)
    assert wrong.mcd_db > 3 and slow.mcd_db < 0.5


def test_silence_has_no_pitch_error(vowels):
    assert compare(vowels(gain=0), vowels()).pitch_error_semitones is None
