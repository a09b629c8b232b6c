import copy

import numpy as np
import pytest

from fastspeech.audio.features.pitch import track_pitch
from fastspeech.errors import ConfigError
from fastspeech.synthesis.synthesiser import Synthesiser

TEXT = "We were all alone in the early morning, and nobody knew. Then we ran."
MARKED = f'<break time="12s"/><prosody rate="80%" pitch="+2st">Well</prosody>, {TEXT}'


def measured(speech):
    """Each word's seconds, semitones and decibels, from the audio."""
    hertz, frame, rows = (
        track_pitch(speech.audio, speech.settings),
        speech.settings.frame_seconds,
        [],
    )
    for word in speech.words:
        own = hertz[round(word.start / frame) : round(word.end / frame)]
        audio = speech.audio[
            round(word.start * speech.sample_rate) : round(word.end * speech.sample_rate)
        ]
        level = 10 * np.log10(np.mean(audio**2))
        rows.append((word.end - word.start, 12 * np.log2(own[own > 0]).mean(), level))
    return np.array(rows)


@pytest.mark.parametrize("name", ["mel_voice", "starter"])
def test_an_unedited_plan_gives_the_samples_of_speak(name, request, backend):
    voice, options = request.getfixturevalue(name), {"pace": 1.2, "pitch": -1, "energy": -3}
    speech, plan = voice.speak(MARKED, **options), voice.plan(MARKED, **options)
    rendered = voice.render(copy.deepcopy(plan))
    np.testing.assert_array_equal(rendered.audio, speech.audio)
    assert rendered.words == speech.words and plan.seconds == pytest.approx(speech.seconds)
    assert [word.text for word in plan.words] == [word.text for word in speech.words]
    sounds = [phone for word in plan.words for phone in word.phones]
    assert [(phone.text, phone.duration) for phone in sounds] == [
        (phone.text, pytest.approx(phone.end - phone.start)) for phone in speech.phones
    ]
    assert all(50 < phone.pitch < 500 for phone in sounds)


def test_a_plan_is_rendered_from_its_own_prediction_and_may_be_again(voice, monkeypatch):
    plan = voice.plan(TEXT)
    plan.words[1].phones[0].duration *= 2
    plan.words[2].phones[0].pitch *= 1.2
    monkeypatch.delattr(Synthesiser, "predict")
    np.testing.assert_array_equal(voice.render(plan).audio, voice.render(plan).audio)


def test_an_edit_changes_its_word_as_asked_and_no_other(starter):
    before, word = measured(starter.speak(TEXT)), 7

    def change(name, edit):
        plan = starter.plan(TEXT)
        for phone in plan.words[word].phones:
            setattr(phone, name, edit(getattr(phone, name)))
        changes = measured(starter.render(plan)) - before
        return changes[word], np.abs(np.delete(changes, word, axis=0)).max(axis=0)

    own, others = change("duration", lambda seconds: 1.5 * seconds)
    assert own[0] == pytest.approx(0.5 * before[word, 0], abs=0.012) and others[0] < 1e-9
    own, others = change("pitch", lambda hertz: hertz * 2 ** (4 / 12))
    assert (abs(own - [0, 4, 0]) < [1e-9, 0.3, 1]).all() and (others < [1e-9, 0.3, 0.3]).all()
    own, others = change("energy", lambda decibels: decibels - 6)
    assert (abs(own - [0, 0, -6]) < [1e-9, 0.2, 0.3]).all() and (others < [1e-9, 0.2, 0.3]).all()


def test_a_plans_pitch_is_in_hertz(starter):
    plan = starter.plan(TEXT)
    for word in plan.words:
        for phone in word.phones:
            phone.pitch = 180
    semitones = measured(starter.render(plan))[:, 1]
    assert np.abs(semitones - 12 * np.log2(180)).max() < 0.7


def test_a_pause_lasts_as_long_as_it_is_told(voice):
    plan = voice.plan("We go, we walk.")
    [comma] = [phone for phone in plan.phones if phone.text == ","]
    for comma.duration in (0, 0.7, 30):
        words = voice.render(plan).words
        assert words[2].start - words[1].end == pytest.approx(comma.duration, abs=0.006)


@pytest.mark.parametrize(
    ("index", "name", "value", "message"),
    [
        (1, "duration", -1, "duration of 'w' must be from 0 to 5"),
        (1, "duration", 1e9, "duration"),
        (1, "pitch", float("nan"), "pitch of 'w' must be from 30 to 1400"),
        (1, "pitch", None, "pitch"),
        (1, "energy", "loud", "energy"),
        (1, "text", "m", "must stay"),
        (0, "pitch", 100, "A pause has no pitch"),
    ],
)
def test_a_wrong_edit_is_named(voice, index, name, value, message):
    plan = voice.plan("We go.")
    setattr(plan.phones[index], name, value)
    with pytest.raises(ConfigError, match=message):
        voice.render(plan)


def test_another_voices_plan_is_refused(voice, starter):
    with pytest.raises(ConfigError, match="that this voice made"):
        starter.render(voice.plan("We go."))
