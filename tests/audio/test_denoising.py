"""Lowering steady noise."""

import numpy as np
import pytest

from fastspeech.audio import MelSettings
from fastspeech.audio.denoising import reduce_noise

RATE = MelSettings().sample_rate


def decibels(samples):
    return 10 * np.log10(np.square(samples).mean())


@pytest.mark.parametrize("most", [3, 6])
def test_noise_falls_by_up_to_what_is_asked_and_a_sound_keeps_its_level(most):
    time = np.arange(6 * RATE) / RATE
    tone = 0.1 * np.sin(2 * np.pi * 300 * time) * (time > 3)
    noisy = tone + 0.01 * np.random.default_rng(0).standard_normal(len(time))
    cleaned = reduce_noise(noisy.astype(np.float32), most, MelSettings())

    pause, sound = slice(RATE, 2 * RATE), slice(4 * RATE, 5 * RATE)
    assert len(cleaned) == len(noisy)
    assert 0.7 * most < decibels(noisy[pause]) - decibels(cleaned[pause]) <= most
    assert decibels(cleaned[sound]) == pytest.approx(decibels(tone[sound]), abs=0.1)
    assert decibels((cleaned - tone)[sound]) < decibels((noisy - tone)[sound]) - most / 2
