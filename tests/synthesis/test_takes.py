"""Sampled prosody under `temperature` and `seed`, and the melody that a text asks for."""

from dataclasses import replace

import numpy as np
import pytest

from fastspeech import Voice
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.cli import main
from fastspeech.config.synthesis import MAX_SEED, SynthesisOptions
from fastspeech.errors import ConfigError
from fastspeech.voice import VoiceFile

from ..helpers import assert_file_holds

LINES = ["The kettle was boiling.", "Is it ready now?", "We were all away on a long walk."]
TEXT = " ".join(LINES)
TAKE = {"temperature": 1.2, "seed": 5}
RISING = ["Are you going home?", "Will you be alone?", "Is it a long line?", "Do you know my name?"]
FALLING = ["You are going home.", "Why are you alone?", "It is a long line.", "Who knows my name?"]


@pytest.fixture
def without_melody(run, backend):
    stored = VoiceFile.load(run)
    weights = {k: w for k, w in stored.weights.items() if "sampler" not in k and "label" not in k}
    return Voice(
        replace(stored, model=replace(stored.model, melody=False), weights=weights), backend=backend
    )


def semitones(plan):
    return 12 * np.log2([phone.pitch for phone in plan.phones if phone.pitch])


def heard(speech):
    """Return the times and semitones of the voiced frames."""
    hertz = track_pitch(speech.audio, speech.settings)
    return np.flatnonzero(hertz) * speech.settings.frame_seconds, 12 * np.log2(hertz[hertz > 0])


@pytest.mark.parametrize("take", [{}, TAKE, {"seed": MAX_SEED}], ids=str)
def test_a_text_has_one_take_however_it_is_spoken(voice, take):
    alone = [voice.speak(line, **take) for line in LINES]
    whole = np.concatenate([each.audio for each in alone])
    np.testing.assert_array_equal(voice.speak(LINES[0], **take).audio, alone[0].audio)
    np.testing.assert_array_equal(voice.speak(TEXT, **take).audio, whole)
    np.testing.assert_array_equal(voice.render(voice.plan(TEXT, **take)).audio, whole)
    streamed = np.concatenate([part.audio for part in voice.stream(TEXT, **take)])
    np.testing.assert_array_equal(streamed, whole)
    for order in (1, -1):
        batch = voice.speak_lines(LINES[::order], **take)
        for found, expected in zip(batch, alone[::order], strict=True):
            assert found.phones == expected.phones
            assert np.abs(found.mel - expected.mel).mean() < 0.01


def test_no_temperature_gives_the_mean_whatever_the_seed(voice, run):
    first, second = (voice.speak(TEXT, temperature=0, seed=seed) for seed in (0, 9))
    np.testing.assert_array_equal(first.audio, second.audio)
    stored = VoiceFile.load(run)
    other = {name: 2 * w if ".sampler." in name else w for name, w in stored.weights.items()}
    other = Voice(replace(stored, weights=other), "cpu", backend=voice.backend)
    np.testing.assert_array_equal(other.speak(TEXT, temperature=0).audio, first.audio)
    assert not np.array_equal(other.speak(TEXT).audio, voice.speak(TEXT).audio)


def test_seeds_differ_and_a_higher_temperature_spreads_them_further(starter):
    def spread(temperature):
        takes = [semitones(starter.plan(LINES[2], temperature=temperature, seed=s)) for s in (0, 1)]
        return np.abs(takes[0] - takes[1]).mean()

    assert 0.1 < spread(0.5) < spread(1.5) / 1.5


def test_pitch_and_pace_stay_exact_in_a_take(starter):
    plain = starter.plan(TEXT, **TAKE)
    shift = semitones(starter.plan(TEXT, pitch=3, **TAKE)) - semitones(plain)
    assert np.median(shift) == pytest.approx(3, abs=0.1)
    assert starter.plan(TEXT, pace=2, **TAKE).seconds == pytest.approx(plain.seconds / 2, rel=0.03)


@pytest.mark.parametrize(
    ("name", "value"),
    [("temperature", value) for value in (-0.1, 2.1, float("nan"), "hot", None)]
    + [("seed", value) for value in (-1, MAX_SEED + 1, 1.5, "7", None)],
)
def test_a_bad_value_is_refused_at_once(voice, name, value):
    for speak in (voice.speak, voice.stream, voice.speak_lines, voice.plan):
        with pytest.raises(ConfigError, match=f"{name} must be .*from 0 to"):
            speak("Hello.", **{name: value})


def test_a_voice_with_no_melody_says_so_to_each_caller_and_logs_it_once(
    voice, without_melody, caplog
):
    plain = without_melody.speak(LINES[0])
    assert not plain.notices and not voice.speak(LINES[0], **TAKE).notices
    for take in ({"seed": 1}, {"temperature": SynthesisOptions.temperature / 2}):
        speech = without_melody.speak(LINES[0], **take)
        np.testing.assert_array_equal(speech.audio, plain.audio)
        [notice] = speech.notices
        assert "temperature and seed change nothing" in notice
    assert caplog.text.count("change nothing") == 1


def test_infer_speaks_the_take_that_it_is_given(run, voice, tmp_path, capsys):
    command = ["infer", f"ckpt={run}", f"text={TEXT}", "side_files=false", f"out={tmp_path}/a.wav"]
    command.append(f"backend={voice.backend}")
    for key in ("temperature=3", "temperature=warm", "seed=-1", "seed=0.5"):
        assert main([*command, key]) == 2
        assert key.partition("=")[0] in capsys.readouterr().err
    assert main([*command, *(f"{key}={value}" for key, value in TAKE.items())]) == 0
    assert_file_holds(tmp_path / "a.wav", voice.speak(TEXT, **TAKE))


def test_a_tiny_voice_from_scratch_is_held_to_its_endings(voice):
    for rising, falling in zip(RISING, FALLING, strict=True):
        up, down = (semitones(voice.plan(text)) for text in (rising, falling))
        assert up[-1] - np.median(up) > 2 and down[-1] < np.median(down), (rising, falling)


@pytest.mark.slow
@pytest.mark.parametrize("speaker", ["default", "john", "kathleen"])
def test_the_starters_questions_are_heard_to_rise_and_its_statements_to_fall(starter, speaker):
    def ending(text):
        pitch = heard(starter.speak(text, speaker=speaker))[1]
        return np.median(pitch[-10:]) - np.median(pitch)

    assert min(map(ending, [*RISING, "Can we go?", "Really?"])) > 2
    assert np.median([*map(ending, FALLING)]) < 0


@pytest.mark.parametrize("marked", ["*Mary*", "<emphasis>Mary</emphasis>"])
def test_emphasis_is_heard_as_higher_and_longer(starter, marked):
    def measure(word):
        speech = starter.speak(f"We all know {word} will win.", temperature=0)
        (times, pitch), timing = heard(speech), speech.words[3]
        inside = (times >= timing.start) & (times < timing.end)
        height = np.median(pitch[inside]) - np.median(pitch[~inside])
        return speech, height, timing.end - timing.start

    (plain, height, length), (stressed, new_height, new_length) = map(measure, ("Mary", marked))
    assert new_height > height + 1 and new_length > 1.1 * length
    assert stressed.spoken == plain.spoken
    assert [each.text for each in stressed.written] == [each.text for each in plain.written]
