"""A voice of the default architecture, which speaks through its own renderer."""

import numpy as np
import pytest

from fastspeech import Voice, audio
from fastspeech.audio.features.envelope import ENVELOPE_POINTS
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.voice import VoiceFile

TEXT = "We were all away, in a warm and early year."


def semitones(speech):
    hertz = track_pitch(speech.audio, speech.settings)
    return 12 * np.log2(np.where(hertz > 0, hertz, np.nan))


def test_the_mel_is_that_of_the_audio(voice):
    speech = voice.speak(TEXT, energy=-12)
    magnitudes = audio.magnitudes(speech.audio, speech.settings)
    expected = audio.log_mel(magnitudes, audio.mel_filterbank(speech.settings))
    np.testing.assert_allclose(speech.mel.T[2:-2], expected[2:-2], atol=2e-3)


def test_another_vocoder_is_given_the_same_mel(voice, run):
    own = voice.speak(TEXT)
    other = Voice.load(run, device="cpu", vocoder="griffin_lim", backend=voice.backend).speak(TEXT)
    assert np.array_equal(own.mel, other.mel) and own.words == other.words
    assert own.audio.shape == other.audio.shape and not np.allclose(own.audio, other.audio)


@pytest.mark.parametrize("shift", [-12, -4, 4, 12])
def test_pitch_moves_by_the_semitones_asked_for(voice, shift):
    moved = semitones(voice.speak(TEXT, pitch=shift)) - semitones(voice.speak(TEXT))
    assert np.nanmedian(moved) == pytest.approx(shift, abs=0.05)


def test_no_range_is_flat_and_a_tag_moves_its_word_alone(run):
    stored = VoiceFile.load(run)
    # A formant that glides also turns the phase, which a tracker takes for a little pitch.
    stored.weights["head.projection.weight"][:ENVELOPE_POINTS] = 0
    text = 'We were <prosody pitch="+5st">all</prosody> away.'
    speech = Voice(stored, "cpu").speak(text, pitch_range=0)
    found, per_second = semitones(speech), 1 / speech.settings.frame_seconds
    by_word = [
        np.nanmedian(found[round(word.start * per_second) : round(word.end * per_second)])
        for word in speech.words
    ]
    np.testing.assert_allclose(np.array(by_word) - by_word[0], [0, 0, 5, 0], atol=0.1)


def test_energy_is_a_gain(voice):
    quiet, quieter = (voice.speak(TEXT, energy=decibels).audio for decibels in (-10, -30))
    np.testing.assert_allclose(quieter, quiet / 10, atol=2e-5)


def test_every_way_of_speaking_gives_the_same_audio(voice):
    text = f"{TEXT} Then we went home."
    whole = voice.speak(text).audio
    assert np.array_equal(np.concatenate([part.audio for part in voice.stream(text)]), whole)
    _, batched = voice.speak_lines(["Hello.", text])
    np.testing.assert_allclose(batched.audio, whole, atol=5e-3)


@pytest.mark.parametrize("mode", ["fp16_master", "bf16_master", "bf16_amp"])
def test_half_precision_keeps_the_pitch(voice, run, monkeypatch, mode):
    for module in ("autocast", "precision"):
        monkeypatch.setattr(f"fastspeech.utils.{module}.shortfall", lambda *_: None)
    half = Voice.load(run, device="cpu", precision=mode).speak(TEXT)
    expected = np.nanmedian(semitones(voice.speak(TEXT)))
    assert np.nanmedian(semitones(half)) == pytest.approx(expected, abs=0.2)
