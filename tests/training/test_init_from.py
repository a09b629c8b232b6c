"""What `init_from=auto` chooses, and which speakers a fine-tuned voice holds."""

import copy
import logging
from dataclasses import replace

import numpy as np
import pytest

from fastspeech import Voice
from fastspeech.common import files
from fastspeech.config import STARTER, DataConfig, ScheduleConfig, TrainConfig
from fastspeech.model.initialisation import new_voice
from fastspeech.preparation import prepare
from fastspeech.synthesis import cloning
from fastspeech.training import fine_tuning, train
from fastspeech.voice import VoiceFile
from fastspeech.voice.file import EMBEDDINGS, SPEAKER_WEIGHTS

from ..helpers import assert_same_voice, read_config

TUNING = "init_from=auto: fine-tuning the starter voice. init_from=null trains from scratch."
BRIEF = ScheduleConfig(max_steps=2, batch_frames=700)


@pytest.fixture(autouse=True)
def progress(caplog):
    caplog.set_level(logging.INFO, "fastspeech")


@pytest.fixture(scope="module")
def starter():
    return VoiceFile.load("starter")


def names(voice):
    return [speaker.name for speaker in voice.speakers]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("", None),
        ("model=medium", None),
        ("model.output=source_filter model.melody=true", None),
        ("data.language=en-us data.sample_rate=22050", None),
        ("model=small", "has another model"),
        ("model=base", "has another model"),
        ("model=medium model.width=64", "has another model"),
        ("model.output=mel", "has another model"),
        ("model.attention=true", "has another model"),
        ("model.melody=false", "has another model"),
        ("data.language=en-gb", "speaks en-us"),
        ("data.sample_rate=16000", "has data.sample_rate=22050"),
    ],
)
def test_auto_is_the_starter_unless_it_differs_and_says_which(parse, data, caplog, keys, reason):
    config = parse("train", f"data.path={data.path}", *keys.split())
    assert config.init_from == TrainConfig().init_from
    chosen = fine_tuning.starter_if_it_fits(config, prepare(config.data))
    assert (chosen is None) == bool(reason)
    scratch = f"init_from=auto: training from scratch, since the starter voice {reason}."
    assert caplog.messages[-1] == (scratch if reason else TUNING)


@pytest.mark.slow
@pytest.mark.parametrize("path", [None, files.bundled("data/demo")], ids=["default", "named"])
def test_the_demo_corpus_is_trained_from_scratch(caplog, path):
    config = TrainConfig(data=DataConfig(path=path))
    assert fine_tuning.starter_if_it_fits(config, prepare(config.data)) is None
    assert "from scratch, since this is the demo corpus." in caplog.text


@pytest.mark.slow
def test_the_default_fine_tunes_the_starter_as_if_named_and_resumes(
    data, starter, tmp_path, caplog
):
    config = TrainConfig(data=data, train=BRIEF, run_dir=tmp_path / "auto")
    assert not train(replace(config, train=replace(BRIEF, max_minutes=0))).finished
    assert read_config(config.run_dir)["init_from"] == "starter"
    assert train(config, given=["init_from"]).finished
    assert caplog.text.count("init_from=auto") == caplog.text.count(TUNING) == 1
    assert "Keeping init_from" not in caplog.text
    assert_same_voice(
        config.run_dir,
        train(replace(config, init_from=STARTER, run_dir=tmp_path / "named")).run_dir,
    )
    voice = VoiceFile.load(config.run_dir)
    assert (names(voice), voice.model, voice.can_clone) == (["me"], starter.model, False)
    assert all(len(voice.weights[name]) == 1 for name in SPEAKER_WEIGHTS)
    assert voice.info == starter.info.derived() and voice.info.licence is None
    assert Voice(voice).speak("The kettle.").audio.any()


@pytest.mark.slow
def test_null_trains_from_scratch_and_the_default_resumes_it_so(parse, data, tmp_path, caplog):
    config = parse("train", f"data.path={data.path}", "init_from=null", f"run_dir={tmp_path}/run")
    train(replace(config, train=BRIEF))
    assert train(TrainConfig(train=replace(BRIEF, max_steps=3), run_dir=config.run_dir)).step == 3
    voice = VoiceFile.load(config.run_dir)
    assert (names(voice), voice.info.credits) == (["default"], ())
    assert read_config(config.run_dir)["init_from"] is None and "init_from" not in caplog.text


def test_auto_from_scratch_is_the_run_that_null_gives(configure, tmp_path):
    null = configure(tmp_path / "null", {"max_steps": 2})
    auto = replace(null, init_from=TrainConfig().init_from, run_dir=tmp_path / "auto")
    assert_same_voice(train(null).run_dir, train(auto).run_dir)
    assert read_config(auto.run_dir)["init_from"] is None


def extended(old, corpus):
    return fine_tuning.extended(old, new_voice(fine_tuning.corpus_for(corpus, old), old.model))


def test_a_speaker_with_a_name_of_the_starters_takes_nothing_of_theirs(starter, data):
    corpus = copy.copy(prepare(data))
    corpus.clips = [replace(clip, speaker="john") for clip in corpus.clips]
    voice = extended(starter, corpus)
    assert names(voice) == ["john"] and not voice.weights[EMBEDDINGS].any()


def test_any_other_voice_keeps_its_speakers_with_their_rows(starter, data, reference):
    other = starter.with_speakers([2, 1])
    voice = extended(other, prepare(data))
    assert names(voice) == ["me", "kathleen", "john"]
    for name in SPEAKER_WEIGHTS:
        np.testing.assert_array_equal(voice.weights[name][1:], other.weights[name])
    assert names(extended(cloning.clone(starter, reference), prepare(data))) == ["me"]


@pytest.mark.slow
def test_a_voice_tuned_from_the_earlier_starter_keeps_its_speakers(configure, run, tmp_path):
    """It has no melody, and its `default` is not the user's."""
    voice = VoiceFile.load(run).with_speakers([0, 0, 0])
    speakers = (
        replace(voice.speakers[0], name="ben"),
        replace(voice.speakers[0], name="default", pitch_mean=92.18887675138495),
        replace(voice.speakers[0], name="john"),
    )
    weights = {k: w for k, w in voice.weights.items() if "sampler" not in k and "label" not in k}
    model = replace(voice.model, melody=False)
    replace(voice, model=model, speakers=speakers, weights=weights).save(tmp_path / "old")
    config = configure(tmp_path / "run", {"max_steps": 2}, model=None, init_from=tmp_path / "old")
    tuned = VoiceFile.load(train(config).run_dir)
    assert (names(tuned)[0], tuned.speakers[1:], tuned.model) == ("me", speakers, model)
