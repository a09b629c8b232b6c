import numpy as np
import pytest

from fastspeech.audio import MelSettings
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.evaluation.pitch import pitch_range, pitch_span

UNVOICED = np.zeros(50)


def glide(semitones, start=120, frames=101):
    """A pitch that rises evenly, so that its span is 80% of `semitones`."""
    return start * 2 ** (np.linspace(0, semitones, frames) / 12)


def test_the_span_ignores_register_unvoiced_frames_and_a_few_outliers():
    assert pitch_span(glide(10)) == pytest.approx(8)
    assert pitch_span(np.concatenate([UNVOICED, glide(10, start=240)])) == pytest.approx(8)
    assert pitch_span(np.concatenate([glide(0), [60, 480]])) == 0


def test_the_range_is_a_share_of_medians_and_not_a_median_of_shares():
    voice, recordings = map(glide, (1, 3, 20)), map(glide, (10, 2, 6))
    assert pitch_range(voice, recordings) == pytest.approx(3 / 6)


def test_a_flattened_voice_has_a_small_range():
    def tracked(semitones):
        phase = 2 * np.pi * np.cumsum(glide(semitones, frames=22_050)) / 22_050
        audio = sum(np.sin(n * phase) / n for n in range(1, 6)) / 10
        return [track_pitch(audio.astype(np.float32), MelSettings())]

    assert pitch_range(tracked(2), tracked(8)) == pytest.approx(0.25, abs=0.02)


def test_a_silent_voice_has_no_range_and_a_silent_recording_is_left_out():
    assert pitch_range([UNVOICED], [glide(5)]) == 0
    assert pitch_range([glide(1), glide(5)], [UNVOICED, glide(5)]) == 1
    assert pitch_range([glide(5)], [UNVOICED]) is None and pitch_range([], []) is None
