import numpy as np
import pytest
import soundfile

from fastspeech.audio import MelSettings, Segment, levels, read_recording
from fastspeech.errors import AudioError

SETTINGS, RATE = MelSettings(), 22_050


def vowel(seconds, decibels=-20):
    time = np.arange(round(seconds * RATE)) / RATE
    return np.sqrt(2) * 10 ** (decibels / 20) * np.sin(2 * np.pi * 200 * time)


def hiss(seconds, decibels):
    return np.random.default_rng(0).normal(0, 10 ** (decibels / 20), round(seconds * RATE))


def sound_span(audio):
    frames = levels.non_silent_frames(audio, levels.speech_level(audio, SETTINGS), SETTINGS)
    return np.array([frames[0], frames[-1] + 1]) * SETTINGS.frame_seconds


@pytest.mark.parametrize("silence", [0.01, 0.5, 10])
@pytest.mark.parametrize("seconds", [0.3, 5])
def test_the_level_of_speech_ignores_its_length_silence_and_offset(seconds, silence):
    audio = np.concatenate([hiss(silence, -70), vowel(seconds, -33), hiss(silence, -70)]) + 0.1
    assert levels.speech_level(audio, SETTINGS) == pytest.approx(-33, abs=0.7)


@pytest.mark.parametrize("room", [hiss(2.8, -120), hiss(2.8, -62), vowel(2.8, -42)])
def test_weak_fricatives_are_sound_and_the_room_is_not(room):
    word = [hiss(0.2, -52), vowel(0.4), hiss(0.2, -52)]
    audio = np.pad(np.concatenate(word), RATE) + room
    np.testing.assert_allclose(sound_span(audio), [1, 1.8], atol=0.03)


def test_a_clip_with_no_silence_keeps_its_weak_ends():
    audio = np.concatenate([hiss(0.2, -52), vowel(0.2), hiss(0.2, -52)])
    np.testing.assert_allclose(sound_span(audio), [0, 0.6], atol=0.02)


@pytest.mark.parametrize(("gap", "end"), [(0.1, 0.61), (1, 0.5)])
def test_a_final_burst_is_speech_but_a_distant_click_is_not(gap, end):
    audio = np.concatenate([vowel(0.5), hiss(gap, -90), hiss(0.01, -25), hiss(0.5, -90)])
    assert sound_span(audio)[1] == pytest.approx(end, abs=0.03)


def test_levelling_stops_short_of_clipping():
    audio = np.append(vowel(1, -50), 0.5)
    assert levels.amplify(audio, levels.levelling_gain(audio, -50)).max() == pytest.approx(1)


def test_clipping_shows_even_after_the_take_is_turned_down(tmp_path):
    def share(audio):
        soundfile.write(tmp_path / "a.wav", audio, RATE)
        return read_recording(tmp_path / "a.wav", 16_000).clipped

    assert share(hiss(1, -20)) == 0
    for gain in (1, 0.25):
        assert share(gain * vowel(1, 3).clip(-1, 1)) == pytest.approx(0.65, abs=0.01)


def test_a_segment_of_a_long_file_is_read_alone(tmp_path):
    audio = hiss(70, -20).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", audio, RATE, "FLOAT")
    part = read_recording(tmp_path / "a.wav", RATE, Segment(65, 2))
    assert np.array_equal(part.samples, audio[65 * RATE : 67 * RATE])
    with pytest.raises(AudioError, match="ends at 70"):
        read_recording(tmp_path / "a.wav", RATE, Segment(69, 2))
