import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fastspeech.audio import MelSettings, read_recording
from fastspeech.common.files import bundled
from fastspeech.corpus import PreparedClip
from fastspeech.errors import ConfigError
from fastspeech.evaluation.similarity import (
    MAX_REFERENCES,
    SpeakerEncoder,
    SpeakerReferences,
    load_speaker_encoder,
    similarity,
)
from fastspeech.synthesis import Voice

RATE = 22_050


@pytest.fixture(scope="module")
def encoder():
    return SpeakerEncoder()


def demo(number, rate=RATE):
    return read_recording(bundled(f"data/demo/wavs/demo-{number:03}.ogg"), rate).samples


@pytest.mark.slow
def test_loading_leaves_the_process_alone(capsys):
    before, had = torch.get_rng_state(), sys.modules.get("pkg_resources")
    SpeakerEncoder()
    assert torch.get_rng_state().equal(before) and sys.modules.get("pkg_resources") is had
    assert not capsys.readouterr().out


@pytest.mark.slow
def test_the_same_speaker_scores_above_another_at_any_sample_rate(encoder):
    references = [encoder.embed(demo(number), RATE) for number in (2, 3, 4)]
    john = Voice.load("starter", device="cpu").speak("The kettle was boiling.", speaker="john")
    same = similarity(encoder.embed(demo(1), RATE), references)
    assert same > 0.85 > 0.7 > similarity(encoder.embed(john.audio, john.sample_rate), references)
    resampled = encoder.embed(demo(1, 48_000), 48_000)
    assert similarity(resampled, references) == pytest.approx(same, abs=0.01)


@pytest.mark.slow
def test_two_real_women_are_told_apart(encoder, shared):
    def embedded(name):
        paths = sorted((shared / name / "wavs").iterdir())[:4]
        return [encoder.embed(read_recording(path, RATE).samples, RATE) for path in paths]

    one, other = embedded("ljspeech"), embedded("kathleen")
    for own, strangers in ((one, other), (other, one)):
        assert similarity(own[0], own[1:]) > 0.8 > 0.7 > similarity(own[0], strangers)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("audio", [np.zeros(RATE), np.zeros(0), np.full(9, 0.1)])
def test_silence_is_like_nobody_and_is_no_reference(encoder, audio):
    speech, silence = encoder.embed(demo(1), RATE), encoder.embed(audio, RATE)
    assert similarity(silence, [speech]) == 0 and similarity(speech, [silence]) is None
    assert similarity(speech, [speech, silence]) == pytest.approx(1)


def test_the_centre_is_of_a_bounded_number_of_the_same_speakers_other_clips(monkeypatch, caplog):
    """Each clip is its own axis, so a cosine shows which clips are in the centre."""
    names = ["many"] * 40 + ["pair"] * 2 + ["alone"]
    first = PreparedClip("0", "", [], 1, 0, 0, 0, 0, 0)
    clips = [replace(first, id=str(n), speaker=name) for n, name in enumerate(names)]
    axes, read = np.eye(len(clips)), []

    def clip_audio(_, clip):
        read.append(clip)
        return axes[int(clip.id)]

    monkeypatch.setattr("fastspeech.preparation.clip_audio", clip_audio)
    corpus = SimpleNamespace(clips=clips, settings=MelSettings())
    references = SpeakerReferences(SimpleNamespace(embed=lambda audio, _: audio), corpus)
    for own, clip in zip(axes[:40], clips, strict=False):
        cosines = np.array([references.score(axis, RATE, clip) for axis in axes])
        assert np.count_nonzero(cosines[:40]) == np.count_nonzero(cosines) == MAX_REFERENCES
        assert cosines @ own == 0
    assert len(read) == MAX_REFERENCES + 1
    assert references.score(axes[41], RATE, clips[40]) == 1
    assert references.score(axes[42], RATE, clips[42]) is None
    assert "Speaker alone has no similarity" in caplog.text


def test_a_missing_extra_is_an_error_only_if_it_was_asked_for(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "resemblyzer", None)
    assert load_speaker_encoder(False) is None and not caplog.text
    assert load_speaker_encoder(None) is None and "needs the similarity extra" in caplog.text
    with pytest.raises(ConfigError, match=r"similarity extra.*pip install resemblyzer"):
        load_speaker_encoder(True)
