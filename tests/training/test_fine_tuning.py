from dataclasses import replace

import pytest
import torch

from fastspeech import Voice
from fastspeech.config import DataConfig
from fastspeech.corpus import prepare
from fastspeech.errors import TrainingError, VoiceError
from fastspeech.training import fine_tuning, train
from fastspeech.training.dataset import new_voice
from fastspeech.utils import Precision
from fastspeech.voice import VoiceFile


@pytest.fixture
def recordings(corpus):
    """Four clips of another speaker, with a sound that the twelve of `run` lack."""
    rows = [row.split("|") for row in (corpus / "metadata.csv").read_text().splitlines()[:4]]
    rows[0][1] = rows[0][1].replace("kettle", "loch")
    (corpus / "metadata.csv").write_text("\n".join(f"{row[0]}|ben|{row[1]}" for row in rows))
    return DataConfig(corpus)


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


def test_an_absent_speaker_is_rehearsed_and_a_resumed_run_needs_no_init_from(
    configure, run, recordings, runs, tmp_path, before_each_step
):
    config = configure(tmp_path / "unbroken", data=recordings, model=None, init_from=run)
    heard = set()
    before_each_step(lambda _, batches: heard.update(batches[0].phones.speakers.tolist()))
    train(config)
    assert heard == {0, 1}
    assert runs.lines(config.run_dir)[0]["mel_loss"] < 0.8 * runs.lines(run)[0]["mel_loss"]

    broken = replace(config, run_dir=tmp_path / "broken")
    assert not train(replace(broken, train=replace(config.train, max_minutes=0))).finished
    assert train(replace(broken, init_from=tmp_path / "gone")).finished
    runs.assert_same_voice(config.run_dir, broken.run_dir)


def test_a_wrong_init_from_never_starts_from_scratch(configure, run, tmp_path, tiny_model):
    with pytest.raises(VoiceError, match="does not exist"):
        train(configure(tmp_path / "run", init_from=tmp_path / "mistyped"))
    assert not (tmp_path / "run").exists()
    with pytest.raises(TrainingError, match=r"model\.width=32, not 16"):
        train(configure(tmp_path / "run", init_from=run, model=replace(tiny_model, width=16)))
