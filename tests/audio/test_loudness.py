"""The loudness meter, against the values that its standard gives."""

import numpy as np
import pytest

from fastspeech.audio.loudness import SILENT_LUFS, integrated_loudness


def tone(hertz, rate=22_050):
    return np.sin(2 * np.pi * hertz * np.arange(20 * rate) / rate)


@pytest.mark.parametrize("rate", [16_000, 22_050, 96_000])
@pytest.mark.parametrize(("hertz", "lufs"), [(997, -3.01), (100, -4.83), (6000, 0.33)])
def test_a_full_scale_tone_has_its_weighted_loudness(rate, hertz, lufs):
    assert integrated_loudness(tone(hertz, rate), rate) == pytest.approx(lufs, abs=0.05)


def test_silence_and_quiet_passages_do_not_count():
    audio = np.concatenate([gain * tone(997) for gain in (0, 0.1, 0.01)])
    assert integrated_loudness(audio, 22_050) == pytest.approx(-23.01, abs=0.1)
    assert integrated_loudness(np.zeros(22_050), 22_050) == SILENT_LUFS
