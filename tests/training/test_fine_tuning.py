from dataclasses import replace

import numpy as np
import pytest
import torch

from fastspeech import Voice
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.config import DataConfig, ScheduleConfig, TrainConfig
from fastspeech.errors import TrainingError, VoiceError
from fastspeech.model.initialisation import new_voice
from fastspeech.preparation import prepare
from fastspeech.training import fine_tuning, train
from fastspeech.utils import Precision
from fastspeech.voice import VoiceFile

from ..helpers import assert_same_voice, read_metadata, read_metrics, write_metadata


@pytest.fixture
def recordings(corpus):
    """Four clips of another speaker, with a sound that the twelve of `run` lack."""
    rows = read_metadata(corpus)[:4]
    rows[0][1] = rows[0][1].replace("kettle", "loch")
    write_metadata(corpus, [(row[0], "ben", row[1]) for row in rows])
    return DataConfig(path=corpus)


def median_semitones(run_dir, speaker):
    speech = Voice.load(run_dir, device="cpu").speak("We were all away.", speaker=speaker)
    hertz = track_pitch(speech.audio, speech.settings)
    return 12 * np.log2(np.median(hertz[hertz > 0]))


def test_new_speakers_and_sounds_are_added_and_the_old_ones_are_untouched(run, recordings):
    old = VoiceFile.load(run)
    voice = fine_tuning.extended(old, new_voice(prepare(recordings), old.model))
    assert [speaker.name for speaker in voice.speakers] == ["ben", "default"]
    assert voice.symbols == (*old.symbols, "x") and voice.speakers[1] == old.speakers[0]
    cpu, precision = torch.device("cpu"), Precision()
    before = Voice(old, cpu, precision).speak("The kettle.").mel
    assert (
        Voice(voice, cpu, precision).speak("The kettle.", speaker="default").mel == before
    ).all()


def test_an_absent_speaker_is_replayed_and_kept_and_a_resumed_run_needs_no_init_from(
    configure, run, recordings, tmp_path, before_each_step
):
    config = configure(tmp_path / "unbroken", data=recordings, model=None, init_from=run)
    heard = set()
    before_each_step(lambda _, batches: heard.update(batches[0].speakers.tolist()))
    train(config)
    assert heard == {0, 1}
    tuned, untrained = (read_metrics(run_dir)[0] for run_dir in (config.run_dir, run))
    assert tuned["envelope_loss"] < 0.8 * untrained["envelope_loss"]
    broken = replace(config, run_dir=tmp_path / "broken")
    assert not train(replace(broken, train=replace(config.train, max_minutes=0))).finished
    assert train(replace(broken, init_from=tmp_path / "gone")).finished
    assert_same_voice(config.run_dir, broken.run_dir)

    old, new = VoiceFile.load(run), VoiceFile.load(broken.run_dir)
    assert [speaker.name for speaker in new.speakers] == ["ben", "default"]
    means = "speakers.frame_mean"
    assert new.weights[means][1].tolist() == old.weights[means][0].tolist()
    pitch = median_semitones(run, "default")
    assert median_semitones(broken.run_dir, "default") == pytest.approx(pitch, abs=1)


def test_a_wrong_init_from_never_starts_from_scratch(configure, run, tmp_path, tiny_model):
    with pytest.raises(VoiceError, match="does not exist"):
        train(configure(tmp_path / "run", init_from=tmp_path / "mistyped"))
    assert not (tmp_path / "run").exists()
    with pytest.raises(TrainingError, match=r"model\.width=32, not 16"):
        train(configure(tmp_path / "run", init_from=run, model=replace(tiny_model, width=16)))


@pytest.mark.slow
def test_the_language_and_rate_are_those_of_init_from_unless_given(configure, tmp_path):
    first = configure(tmp_path / "first", {"max_steps": 2})
    train(replace(first, data=replace(first.data, language="en-gb", sample_rate=16_000)))
    again = replace(first, init_from=first.run_dir)
    voice = VoiceFile.load(train(replace(again, run_dir=tmp_path / "a")).run_dir)
    assert (voice.language, voice.mel.sample_rate) == ("en-gb", 16_000)
    outcome = train(replace(again, run_dir=tmp_path / "b"), given=["data.language"])
    assert VoiceFile.load(outcome.run_dir).language == "en-us"


@pytest.mark.slow
def test_unnamed_recordings_replace_the_starters_speakers_as_me_and_stay_so(
    configure, run, tmp_path
):
    def speakers(name, steps=2, **changes):
        config = configure(tmp_path / name, {"max_steps": steps}, model=None, **changes)
        return [speaker.name for speaker in VoiceFile.load(train(config).run_dir).speakers]

    assert speakers("mine", init_from="starter") == speakers("mine", steps=3) == ["me"]
    assert speakers("again", init_from=tmp_path / "mine") == ["me"]
    assert speakers("from my own", init_from=run) == ["default"]


@pytest.mark.slow
def test_a_checkpoint_names_no_path_and_its_run_still_resumes(configure, run, tmp_path):
    config = configure(tmp_path / "run", {"max_steps": 2}, init_from=run)
    train(replace(config, data=replace(config.data, cache_dir=tmp_path / "cache")))
    for path in config.run_dir.rglob("*.safetensors"):
        assert str(tmp_path.parent).encode() not in path.read_bytes()
    longer = TrainConfig(train=ScheduleConfig(max_steps=3), run_dir=config.run_dir)
    assert train(longer).step == 3
    (config.run_dir / "config.yaml").unlink()
    with pytest.raises(TrainingError, match=r"no config\.yaml.*data\.path"):
        train(longer)
