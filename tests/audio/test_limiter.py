"""The look-ahead limiter."""

import numpy as np
import pytest

from fastspeech.audio.io import CEILING
from fastspeech.audio.limiter import LOOKAHEAD_HOPS, limit_peaks, limit_true_peaks

HOP = 256
TONE = np.sin(2 * np.pi * 90 * np.arange(200 * HOP) / 22_050).astype(np.float32)


def test_audio_that_fits_is_untouched():
    quiet = 0.9 * TONE
    assert limit_peaks(quiet, HOP) is quiet


def test_only_the_surroundings_of_a_peak_are_turned_down():
    audio = 0.5 * TONE
    audio[100 * HOP : 102 * HOP] *= 6
    limited = limit_peaks(audio, HOP)
    changed = np.flatnonzero(limited != audio) // HOP
    assert np.abs(limited).max() == pytest.approx(CEILING, abs=1e-3)
    assert changed[0] == 100 - LOOKAHEAD_HOPS and changed[-1] < 115


def test_a_loud_low_tone_is_not_distorted():
    limited = limit_peaks(4 * TONE, HOP)[20 * HOP : -20 * HOP]
    np.testing.assert_allclose(limited, CEILING * TONE[20 * HOP : -20 * HOP], atol=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_start_is_limited_as_in_the_whole_and_by_a_smooth_gain(seed):
    random = np.random.default_rng(seed)
    levels = random.lognormal(-2, 1.5, 60).repeat(HOP) * random.choice([-1, 1], 60 * HOP)
    whole = limit_peaks(audio := levels.astype(np.float32), HOP)
    assert np.abs(whole).max() <= np.float32(CEILING) < np.abs(audio).max()
    assert np.abs(np.diff(whole / audio)).max() < 1 / (LOOKAHEAD_HOPS * HOP)
    for hops in range(LOOKAHEAD_HOPS, 60):
        final = (hops - LOOKAHEAD_HOPS) * HOP
        np.testing.assert_array_equal(limit_peaks(audio[: hops * HOP], HOP)[:final], whole[:final])


def test_a_peak_between_samples_is_turned_down():
    hiss = np.sin(np.pi / 2 * np.arange(200 * HOP) + np.pi / 4).astype(
        np.float32
    )  # samples of 0.71
    limited = limit_true_peaks(hiss, HOP, 0.8)[20 * HOP : -20 * HOP]
    np.testing.assert_allclose(limited, 0.8 * hiss[20 * HOP : -20 * HOP], atol=2e-3)
    assert limit_true_peaks(hiss, HOP, 1.3) is hiss
