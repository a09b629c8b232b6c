import os
import shutil
import threading
from dataclasses import replace

import pytest
import torch

from fastspeech.errors import NewerFormatError, TrainingError
from fastspeech.training import checkpoints, train
from fastspeech.training.checkpoints import Checkpoint, latest_checkpoint
from fastspeech.training.learner import Learner
from fastspeech.voice import VoiceFile, list_checkpoints


@pytest.fixture
def copied(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def test_the_newest_is_chosen_by_step_and_not_by_time(copied):
    os.utime(list_checkpoints(copied)[-1], (0, 0))
    assert latest_checkpoint(copied).cursor.step == 150


def test_a_lost_block_is_noticed(copied, caplog):
    with list_checkpoints(copied)[-1].open("rb+") as file:
        file.seek(-20_000, os.SEEK_END)
        file.write(bytes(4096))
    assert latest_checkpoint(copied).cursor.step == 120
    assert "150.safetensors is damaged" in caplog.text


def test_a_best_checkpoint_that_shares_the_damage_is_given_up(copied):
    newest, best = list_checkpoints(copied)[-1], copied / "checkpoints/best.safetensors"
    best.unlink()
    best.hardlink_to(newest)
    os.truncate(newest, 1000)
    assert latest_checkpoint(copied).cursor.step == 120 and not best.exists()


def test_another_tools_logs_are_left_alone(configure, run, tmp_path):
    foreign = shutil.copy(next(run.glob("events.*")), tmp_path / "events.out.tfevents.1.host")
    (tmp_path / "metrics.jsonl").write_text("{}\n")
    with pytest.raises(TrainingError, match="would be lost"):
        train(configure(tmp_path))
    (tmp_path / "metrics.jsonl").unlink()
    train(configure(tmp_path, {"max_steps": 1}))
    assert foreign.read_bytes() == next(run.glob("events.*")).read_bytes()


def test_a_later_format_is_refused_and_not_passed_over(copied, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_VERSION", checkpoints.CHECKPOINT_VERSION - 1)
    with pytest.raises(NewerFormatError, match="Upgrade"):
        latest_checkpoint(copied)


def test_the_last_three_and_the_best_are_kept(run, tmp_path):
    saved = latest_checkpoint(run)
    for step, loss in enumerate([3.0, 1.0, 2.0, None, 1.5, 1.2], start=1):
        replace(saved, cursor=replace(saved.cursor, step=step), validation_loss=loss).save(tmp_path)
    assert [Checkpoint.load(path).cursor.step for path in list_checkpoints(tmp_path)] == [4, 5, 6]
    assert Checkpoint.load(tmp_path / "checkpoints/best.safetensors").cursor.step == 2
    (tmp_path / "plain").touch()
    assert (tmp_path / "voice.safetensors").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_finished_run_that_was_killed_before_its_voice_gets_it(configure, copied, run):
    VoiceFile.load(list_checkpoints(copied)[0]).save(copied / "voice.safetensors")
    assert train(configure(copied, {"max_steps": None})).finished
    weights = [VoiceFile.load(folder).weights for folder in (copied, run)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_training_goes_on_while_a_copy_is_written(configure, tmp_path, monkeypatch):
    went_on, at_four, step, save = threading.Event(), {}, Learner.step, Checkpoint.save

    def watched(learner, batch):
        if learner.optimizer.applied_steps == 4:
            at_four.update(
                {name: weight.clone() for name, weight in learner.voice_weights().items()}
            )
        if learner.optimizer.applied_steps == 6:
            went_on.set()
        return step(learner, batch)

    def slow(checkpoint, run_dir):
        assert went_on.wait(60)
        save(checkpoint, run_dir)

    monkeypatch.setattr(Learner, "step", watched)
    monkeypatch.setattr(Checkpoint, "save", slow)
    train(configure(tmp_path, {"max_steps": 8, "checkpoint_every": 4}))
    written = Checkpoint.load(list_checkpoints(tmp_path)[0]).voice.weights
    torch.testing.assert_close(written, at_four, rtol=0, atol=0)


def test_a_disk_that_fills_costs_one_interval_at_most(runs, tmp_path):
    """After the second checkpoint, the system refuses to let a file grow."""
    fill = """
import resource, signal
from fastspeech.training.checkpoints import Checkpoint
def save(self, run_dir, save=Checkpoint.save):
    if self.cursor.step > 8:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    save(self, run_dir)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
Checkpoint.save = save
"""
    keys = "train.max_steps=20", "train.checkpoint_every=4"
    unbroken = runs.start(tmp_path / "unbroken", *keys).finish()
    job = runs.start(tmp_path / "run", *keys, before=fill)
    assert job.exit_codes() == [1]
    assert "Free some space" in job.log and "Resume with" in job.log and "Traceback" not in job.log
    assert latest_checkpoint(job.run_dir).cursor.step == 8 and not list(tmp_path.rglob("*.partial"))
    VoiceFile.load(job.run_dir).load_model()
    runs.start(job.run_dir, *keys).finish()
    runs.assert_same_voice(unbroken.run_dir, job.run_dir)
    runs.assert_each_step_logged_once(job.run_dir, 20)


@pytest.mark.parametrize(
    ("frames", "advice"), [(4000, "batch_frames=2000, with train.accumulate=2"), (1, "longest")]
)
def test_running_out_of_memory_says_what_to_try(configure, tmp_path, monkeypatch, frames, advice):
    monkeypatch.setattr(Learner, "step", lambda *_: torch.empty(2**55))
    with pytest.raises(TrainingError, match=advice):
        train(configure(tmp_path, {"batch_frames": frames}))
