from dataclasses import replace

import numpy as np
import pytest
import torch

from fastspeech import Voice
from fastspeech.errors import ConfigError
from fastspeech.model.variance_adaptor import VarianceAdaptor
from fastspeech.synthesis.speakers import find_speakers
from fastspeech.voice import VoiceFile

FRAME = 256 / 22_050


def frames(timings):
    return [round((timing.end - timing.start) / FRAME) for timing in timings]


def gap_after(speech, index):
    return speech.words[index + 1].start - speech.words[index].end


@pytest.mark.parametrize("pace", [0.5, 2])
@pytest.mark.parametrize("text", ["We {} go", "We, {} go", "We. {} Go", "<p>We</p>{}<p>go</p>"])
def test_a_break_is_that_silence_wherever_it_is_and_whatever_the_pace(each_head, text, pace):
    speech = each_head.speak(text.format('<break time="700ms"/>'), pace=pace)
    assert gap_after(speech, 0) == pytest.approx(0.7, abs=FRAME)
    silence = np.diff(np.flatnonzero(speech.audio)).max() / speech.sample_rate
    assert silence == pytest.approx(0.7, abs=FRAME)
    assert speech.mel.shape[1] * 256 == len(speech.audio)


def test_breaks_add_up_and_may_open_or_close_a_text(voice):
    speech = voice.speak('<break time="1s"/>Go<break time="0.2s"/><break time="300ms"/>')
    assert speech.words[0].start == pytest.approx(1, abs=FRAME)
    assert speech.seconds - speech.words[0].end == pytest.approx(0.5, abs=FRAME)


def test_pauses_grow_from_comma_to_sentence_to_paragraph(voice):
    speech = voice.speak("We go, we go. We go.\n\nWe")
    assert gap_after(speech, 0) == pytest.approx(0)
    assert 0.1 < gap_after(speech, 1) < gap_after(speech, 3) < gap_after(speech, 5) - 0.4


@pytest.mark.parametrize("pace", [1, 1.3])
def test_a_control_on_one_word_leaves_the_others_durations_alone(voice, pace):
    text = "We walk {}the{} dog, and go"
    usual = frames(voice.speak(text.format("", ""), pace=pace).words)
    tag = '<prosody rate="40%" pitch="+3st" volume="+3dB">'
    changed = frames(voice.speak(text.format(tag, "</prosody>"), pace=pace).words)
    assert changed.pop(2) == pytest.approx(usual.pop(2) / 0.4, abs=0.51)
    assert changed == usual


def test_a_mel_head_gets_pitch_in_its_speakers_standard_scores(mel_run, monkeypatch):
    mel_voice = Voice.load(mel_run, backend="torch")  # whose layers can be watched
    seen, embed = [], VarianceAdaptor.forward
    monkeypatch.setattr(VarianceAdaptor, "forward", lambda *a: seen.append(a[2][:-1]) or embed(*a))
    mel_voice.speak("We go")
    mel_voice.speak('We <prosody pitch="+1st">go</prosody>', pitch=2, pitch_range=0.5)
    shift = torch.tensor([2, 2, 2, 3, 3, 3]) / VoiceFile.load(mel_run).speakers[0].pitch_deviation
    torch.testing.assert_close(seen[1][:, 0], seen[0][:, 0] / 2 + shift)
    assert seen[1][:, 1].equal(seen[0][:, 1])


def test_energy_changes_the_level_by_its_decibels(each_head):
    usual, quiet = (np.std(each_head.speak("We go", energy=energy).audio) for energy in (-6, -15))
    assert 20 * np.log10(quiet / usual) == pytest.approx(-9, abs=0.2)


@pytest.mark.parametrize("control", [{"pitch": 13}, {"pitch_range": -1}, {"energy": "loud"}])
def test_a_control_out_of_range_is_refused(voice, control):
    with pytest.raises(ConfigError, match=f"{next(iter(control))} must be from"):
        voice.stream("Hello", **control)


def test_speakers_are_picked_blended_and_changed_by_markup(run, tmp_path):
    stored = VoiceFile.load(run)
    weights = dict(stored.weights)
    for name in ("speakers.embedding.weight", "speakers.frame_mean"):
        weights[name] = weights[name] + np.float32([[0], [0.4], [0.2]])
    speakers = tuple(replace(stored.speakers[0], name=name) for name in ("a", "b", "mean"))
    replace(stored, weights=weights, speakers=speakers).save(tmp_path / "v.safetensors")
    voice = Voice.load(tmp_path / "v.safetensors")
    mels = {name: voice.speak("Go.", speaker=name).mel for name in ("a", "b", "mean", "a,b")}
    np.testing.assert_allclose(mels["a,b"], mels["mean"], atol=2e-3)
    assert not np.array_equal(mels["a"], mels["b"])
    parts = list(voice.stream('Go. <voice name="b">Go.</voice>'))
    np.testing.assert_array_equal(parts[1].mel, mels["b"])
    with pytest.raises(ConfigError, match="Choose from: a, b, mean"):
        voice.stream('Go. <voice name="c">Go.</voice>')


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("Lee, Ann", (1,)),
        ("Lee, Ann,007", (1, 2)),
        ("[Lee, 7]", (0, 3)),
        (7, (3,)),
        (["007"], (2,)),
    ],
)
def test_names_may_hold_commas_or_be_numbers(wanted, expected):
    assert find_speakers(wanted, ["Lee", "Lee, Ann", "007", "7"]) == expected


def test_hundreds_of_speakers_are_listed_briefly():
    with pytest.raises(ConfigError, match=r"Choose from: p225, .* and 888 more") as error:
        find_speakers("q225", [f"p{number}" for number in range(100, 1000)])
    assert len(str(error.value)) < 200


HASHES = ["0123abcd" + "e" * 120, "0123abcd" + "f" * 120, "9876fedc" + "a" * 120, "9876fedc", "x"]


def test_a_long_name_may_be_given_by_its_start():
    assert find_speakers("0123abcdf", HASHES) == (1,)
    assert find_speakers("0123abcde, x+9876fedca", HASHES) == (0, 4, 2)
    assert find_speakers("9876fedc", HASHES) == (3,)  # a whole name wins


@pytest.mark.parametrize(
    ("wanted", "message"), [("0123abcd", "2 speakers' names start"), ("9876fed", "No speaker")]
)
def test_a_shared_or_short_start_is_refused_with_names_that_work(wanted, message):
    with pytest.raises(ConfigError, match=message) as error:
        find_speakers(wanted, HASHES[:3])
    offered = str(error.value).rpartition(": ")[2].removesuffix(".")
    assert find_speakers(offered, HASHES[:3])[:2] == (0, 1) and len(offered) < 80
