import os
import shutil
import threading
from dataclasses import replace
from operator import itemgetter

import pytest
import torch
from safetensors.torch import load_file

from fastspeech.common.checkpoint_paths import list_checkpoints
from fastspeech.engine import checkpointing
from fastspeech.engine.checkpointing import Checkpoints
from fastspeech.errors import NewerFormatError, TrainingError, UnreadableError
from fastspeech.model.loading import load_model
from fastspeech.training import train
from fastspeech.training.task import FastSpeechTask
from fastspeech.voice import VoiceFile

from ..helpers import assert_same_voice, checkpoints_of, read_metrics


@pytest.fixture
def copied(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def test_the_newest_is_chosen_by_step_and_not_by_time(copied):
    os.utime(list_checkpoints(copied)[-1], (0, 0))
    assert checkpoints_of(copied).latest().step == 150


def test_a_lost_block_is_noticed(copied, caplog):
    with list_checkpoints(copied)[-1].open("rb+") as file:
        file.seek(-20_000, os.SEEK_END)
        file.write(bytes(4096))
    assert checkpoints_of(copied).latest().step == 120
    assert "150.safetensors is damaged" in caplog.text


def test_a_best_checkpoint_that_shares_the_damage_is_given_up(copied):
    newest, best = list_checkpoints(copied)[-1], copied / "checkpoints/best.safetensors"
    best.unlink()
    best.hardlink_to(newest)
    os.truncate(newest, 1000)
    assert checkpoints_of(copied).latest().step == 120 and not best.exists()


def test_an_altered_description_is_noticed(copied):
    newest = list_checkpoints(copied)[-1]
    newest.write_bytes(newest.read_bytes().replace(b'"clip_norm\\": 1.0', b'"clip_norm\\": 9.0'))
    assert checkpoints_of(copied).latest().step == 120


@pytest.mark.parametrize("name", ["checkpoints/step-00000150.safetensors", "voice.safetensors"])
def test_a_file_that_may_not_be_read_stops_the_run_and_changes_nothing(
    configure, copied, forbid, name
):
    before = {path: path.stat().st_mtime_ns for path in copied.rglob("*.[!l]*")}
    forbid(copied / name)
    with pytest.raises(UnreadableError, match=f"{name} may not be read"):
        train(configure(copied, {"max_steps": None}))
    with pytest.raises(UnreadableError, match="may not be read"):
        VoiceFile.load(copied / name)
    assert {path: path.stat().st_mtime_ns for path in copied.rglob("*.[!l]*")} == before


@pytest.mark.parametrize(
    "names",
    [
        ["metrics.jsonl"],
        ["metrics.jsonl", "checkpoints/epoch-1.pt"],
        ["metrics.jsonl", "checkpoints/step-00000001.safetensors"],
        ["checkpoints/best.safetensors"],
        ["voice.safetensors"],
        ["profile.json"],
        ["config.yaml"],
    ],
)
def test_another_tools_folder_is_refused_and_left_as_it_was(configure, tmp_path, names):
    (tmp_path / "checkpoints").mkdir()
    for name in names:
        (tmp_path / name).write_text('{"step": 7}\n')
    with pytest.raises(TrainingError, match="would be lost"):
        train(configure(tmp_path))
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ['{"step": 7}\n'] * len(names)


def test_another_tools_events_are_left_alone(configure, run, tmp_path):
    foreign = shutil.copy(next(run.glob("events.*")), tmp_path / "events.out.tfevents.1.host")
    train(configure(tmp_path, {"max_steps": 1}))
    assert foreign.read_bytes() == next(run.glob("events.*")).read_bytes()


@pytest.mark.parametrize(("averaging", "copies"), [(0, 3), (0.5, 4)])
def test_a_checkpoint_holds_no_weight_twice(configure, tmp_path, averaging, copies):
    train(configure(tmp_path, {"max_steps": 1, "optimizer": "adamw", "averaging": averaging}))
    stored = load_file(list_checkpoints(tmp_path)[0])
    assert (
        sum(name.endswith("encoder.stack.norm.weight") and t.dim() for name, t in stored.items())
        == copies
    )


def test_a_later_format_is_refused_and_not_passed_over(copied, monkeypatch):
    monkeypatch.setattr(checkpointing, "CHECKPOINT_VERSION", checkpointing.CHECKPOINT_VERSION - 1)
    with pytest.raises(NewerFormatError, match="Upgrade"):
        checkpoints_of(copied).latest()


def test_the_last_three_and_the_best_are_kept(run, tmp_path):
    saved, checkpoints = checkpoints_of(run).latest(), checkpoints_of(tmp_path)
    for step, loss in enumerate([3.0, 1.0, 2.0, None, 1.5, 1.2], start=1):
        checkpoints.save(replace(saved, step=step, validation_loss=loss))
    assert [checkpoints.load(path).step for path in list_checkpoints(tmp_path)] == [4, 5, 6]
    assert checkpoints.load(tmp_path / "checkpoints/best.safetensors").step == 2
    (tmp_path / "plain").touch()
    assert (tmp_path / "voice.safetensors").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_finished_run_that_was_killed_before_its_voice_gets_it(configure, copied, run):
    VoiceFile.load(list_checkpoints(copied)[0]).save(copied / "voice.safetensors")
    assert train(configure(copied, {"max_steps": None})).finished
    assert_same_voice(copied, run)


def test_training_goes_on_while_a_copy_is_written(
    configure, tmp_path, monkeypatch, before_each_step
):
    went_on, at_four, save = threading.Event(), {}, Checkpoints.save

    def watch(trainer, _):
        if trainer.phases[0].optimizer.applied_steps == 4:
            at_four.update({name: t.clone() for name, t in trainer.averaged_weights().items()})
        if trainer.phases[0].optimizer.applied_steps == 6:
            went_on.set()

    def slow(checkpoints, checkpoint):
        assert went_on.wait(60)
        save(checkpoints, checkpoint)

    before_each_step(watch)
    monkeypatch.setattr(Checkpoints, "save", slow)
    train(configure(tmp_path, {"max_steps": 8, "checkpoint_every": 4, "adversarial_weight": 0}))
    written = VoiceFile.load(list_checkpoints(tmp_path)[0]).weights
    torch.testing.assert_close(written, {k: v.numpy() for k, v in at_four.items()}, rtol=0, atol=0)


@pytest.mark.slow
def test_a_disk_that_fills_costs_one_interval_at_most(runs, tmp_path):
    """After the second checkpoint, the system refuses to let a file grow."""
    fill = """
import resource, signal
from fastspeech.engine.checkpointing import Checkpoints
def save(self, checkpoint, save=Checkpoints.save):
    if checkpoint.step > 8:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    save(self, checkpoint)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
Checkpoints.save = save
"""
    keys = "train.max_steps=20", "train.checkpoint_every=4"
    unbroken = runs.start(tmp_path / "unbroken", *keys).finish()
    job = runs.start(tmp_path / "run", *keys, before=fill)
    assert job.exit_codes() == [1]
    assert "Free some space" in job.log and "Resume with" in job.log and "Traceback" not in job.log
    assert checkpoints_of(job.run_dir).latest().step == 8 and not list(tmp_path.rglob("*.partial"))
    load_model(VoiceFile.load(job.run_dir))
    runs.start(job.run_dir, *keys).finish()
    assert_same_voice(unbroken.run_dir, job.run_dir)
    runs.assert_each_step_logged_once(job.run_dir, 20)


@pytest.mark.parametrize(
    ("frames", "advice"), [(4000, "batch_frames=2000, with train.accumulate=2"), (1, "longest")]
)
def test_running_out_of_memory_says_what_to_try(
    configure, tmp_path, before_each_step, frames, advice
):
    before_each_step(lambda *_: torch.empty(2**55))
    with pytest.raises(TrainingError, match=advice):
        train(configure(tmp_path, {"batch_frames": frames}))


@pytest.mark.slow
def test_the_best_checkpoint_is_not_an_early_one_with_a_lower_loss(configure, tmp_path):
    schedule = {"max_steps": 300, "checkpoint_every": 60, "adversarial_from": 150}
    train(configure(tmp_path, schedule, model=None))
    lines = [line for line in read_metrics(tmp_path) if "val_loss" in line]
    assert min(lines, key=itemgetter("val_loss"))["step"] < 300
    assert checkpoints_of(tmp_path).load(tmp_path / "checkpoints/best.safetensors").step == 300


def test_a_voice_that_gets_worse_keeps_its_earlier_best(configure, tmp_path, monkeypatch):
    distances = iter([1.0, 0.5, 0.52, 0.7])

    def validate(task):
        return replace(real(task), losses={"distance": next(distances)})

    real = FastSpeechTask.validate
    monkeypatch.setattr(FastSpeechTask, "validate", validate)
    train(configure(tmp_path, {"max_steps": 8, "checkpoint_every": 2}))
    assert checkpoints_of(tmp_path).load(tmp_path / "checkpoints/best.safetensors").step == 4
