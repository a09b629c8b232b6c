"""The `voice.*` keys, and the credits that a fine-tuned voice inherits."""

from dataclasses import replace

import pytest

from fastspeech import Voice
from fastspeech.common.checkpoint_paths import list_checkpoints
from fastspeech.config import DataConfig, EvaluateConfig, ScheduleConfig, TrainConfig, VoiceConfig
from fastspeech.errors import ConfigError
from fastspeech.evaluation.run import _prepare, was_trained_on
from fastspeech.evaluation.selection import choose_clips
from fastspeech.training import train
from fastspeech.voice import VoiceFile, VoiceInfo

from ..helpers import read_metadata, write_metadata

pytestmark = pytest.mark.slow

ANN = VoiceConfig(name="Ann, née Lee", author="Ann's lab", licence="CC0-1.0")
BASE = VoiceInfo("Base", "Others", "CC-BY-4.0", ("Read by Kim.", "Read by Jo."))


@pytest.fixture
def trained(configure, tmp_path):
    def make(folder, **changes):
        return train(configure(tmp_path / folder, {"max_steps": 2}, **changes)).run_dir

    return make


@pytest.fixture
def base(run, tmp_path):
    """A voice with credits, whose speaker is `default`."""
    replace(VoiceFile.load(run), info=BASE).save(tmp_path / "base")
    return tmp_path / "base"


def resumed(run_dir, steps, **changes):
    config = TrainConfig(train=ScheduleConfig(max_steps=steps), run_dir=run_dir, **changes)
    assert train(config).step == steps
    return VoiceFile.load(run_dir)


def names(path):
    return [speaker.name for speaker in VoiceFile.load(path).speakers]


def test_the_keys_reach_the_voice_and_its_checkpoints_and_a_resumed_run_keeps_them(trained):
    run_dir, info = trained("run", voice=ANN), VoiceInfo(ANN.name, ANN.author, ANN.licence)
    voice = Voice.load(run_dir)
    assert (voice.info, voice.speakers) == (info, [ANN.name])
    assert voice.speak("The kettle.", speaker=ANN.name).seconds > 0
    assert VoiceFile.load(list_checkpoints(run_dir)[-1]).info == info
    assert resumed(run_dir, 3).info == info
    assert resumed(run_dir, 4, voice=VoiceConfig(name="Anne")).info == replace(info, name="Anne")
    assert names(run_dir) == [ANN.name]


def test_only_credits_are_inherited_and_they_name_the_earlier_licence(trained, base):
    plain = trained("plain", init_from=base)
    credits = (*BASE.credits, "Made from the voice Base by Others, under CC-BY-4.0.")
    assert VoiceFile.load(plain).info == resumed(plain, 3).info == VoiceInfo(credits=credits)
    named = VoiceFile.load(trained("named", init_from=base, voice=ANN))
    assert named.info == VoiceInfo(ANN.name, ANN.author, ANN.licence, credits)


def test_the_named_speaker_is_found_again_beside_a_default_one(trained, base, data):
    run_dir = trained("run", init_from=base, voice=ANN)
    stored = resumed(run_dir, 3)
    assert names(run_dir) == [ANN.name, "default"]
    corpus = _prepare(data, stored)
    assert was_trained_on(run_dir, stored, corpus)
    prompts, _ = choose_clips(EvaluateConfig(ckpt=run_dir, out="out"), stored, corpus, True)
    assert {prompt.speaker for prompt in prompts} == {ANN.name}

    again = VoiceFile.load(trained("again", init_from=run_dir))
    assert (again.info.name, again.unnamed_speaker) == (None, ANN.name)
    assert names(again.source) == [ANN.name, "default"]
    other = VoiceFile.load(trained("other", init_from=run_dir, voice=VoiceConfig(name="Zed")))
    assert (other.unnamed_speaker, names(other.source)) == ("Zed", ["Zed", ANN.name, "default"])


def test_speakers_that_the_corpus_names_keep_their_names(trained, corpus):
    ann = trained("ann", voice=ANN)
    write_metadata(corpus, [(row[0], "ben", row[1]) for row in read_metadata(corpus)[:4]])
    duo = trained("duo", data=DataConfig(path=corpus), init_from=ann, voice=VoiceConfig(name="Duo"))
    assert (names(duo), VoiceFile.load(duo).unnamed_speaker) == (["ben", ANN.name], ANN.name)


@pytest.mark.parametrize("text", ["a, b: [c] #1", "${oops}", "007", "no", "Zoë “Z” 李"])
def test_a_name_arrives_as_typed(parse, text):
    assert parse("train", f"voice.name={text}").voice == VoiceConfig(name=text)


def test_a_blank_value_is_not_stated_and_a_control_character_is_refused():
    assert VoiceConfig(name=" Ann ", author=" ") == VoiceConfig(name="Ann")
    for text in ("two\nlines", "\x1b[2J", "\udce9"):
        with pytest.raises(ConfigError, match=r"voice\.author must be one line") as error:
            VoiceConfig(author=text)
        assert str(error.value).isascii() and str(error.value).isprintable()
