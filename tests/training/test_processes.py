"""Steps of several batches: accumulated, or shared between processes."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice

import pytest
import torch
from safetensors.torch import load_file

from fastspeech import modes
from fastspeech.corpus import prepare
from fastspeech.errors import ConfigError
from fastspeech.training.batches import Cursor
from fastspeech.training.checkpoints import latest_checkpoint
from fastspeech.training.dataset import Dataset, new_voice
from fastspeech.training.feed import Feed
from fastspeech.training.group import Group
from fastspeech.training.learner import Learner
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.roll_call import RollCall
from fastspeech.training.stepping import Stepper

CPU = torch.device("cpu")


@pytest.fixture
def setting(configure):
    config = configure(None, {"max_steps": 100, "accumulate": 3, "shuffle_words": 0})
    corpus = prepare(config.data)
    recipe = choose_recipe(config, None, corpus, CPU)
    voice = new_voice(corpus, replace(recipe.model, dropout=0))
    return recipe, voice, Dataset(corpus, corpus.clips, voice)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("mode", modes.names())
def test_accumulation_gives_the_update_of_the_joined_batch(setting, monkeypatch, mode, fixed):
    monkeypatch.setattr("fastspeech.utils.autocast.shortfall", lambda *_: None)
    recipe, voice, data = setting
    recipe = replace(recipe, precision=modes.named(mode))
    parts = list(islice(Feed(data, recipe, CPU, fixed).after(Cursor()), 3))
    assert len({part.batch.real_frames for part in parts}) == 3  # so a mean of means would differ
    joined, summed = (Learner(voice.load_model(), recipe, CPU) for _ in range(2))
    for learner in (joined, summed):
        learner.optimizer.scale.value.clamp_(max=1024)
    expected = joined.step(data.batch(list(chain(*parts[0].plan))))
    losses = Stepper(summed, Group(), 3)(parts)

    rounding = torch.finfo(summed.precision.autocast or summed.precision.weights).eps
    torch.testing.assert_close(losses, expected, rtol=4 * rounding, atol=0)
    for key in ("exp_avg.", "exp_avg_sq."):  # the update follows from these
        found, wanted = (
            torch.cat([v.flatten() for k, v in each.state_dict().items() if k.startswith(key)])
            for each in (summed, joined)
        )
        assert 0 <= (found - wanted).norm() < 8 * rounding * wanted.norm()
    assert summed.optimizer.applied_steps == 1


def test_each_process_has_its_own_clips_and_dropout(setting):
    recipe, _, data = setting
    recipe = replace(recipe, accumulate=1, processes=2)
    first, second = (
        list(islice(Feed(data, recipe, CPU, False, rank).after(Cursor()), 20)) for rank in (0, 1)
    )
    assert [d.cursor for d in first] == [d.cursor for d in second]
    assert [d.cursor.step for d in first] == list(range(1, 21))
    assert len({d.seed for d in first + second}) == 40
    stream = [clip for a, b in zip(first, second, strict=True) for clip in a.clips + b.clips]
    assert sorted(stream[:12]) == sorted(stream[12:24]) == list(range(12))


@pytest.mark.parametrize("mode", ["fp32", "bf16_master"])
def test_two_processes_take_the_steps_of_one_that_accumulates(runs, tmp_path, mode):
    keys = f"precision={mode}", "train.max_steps=6"
    alone = runs.start(tmp_path / "one", *keys, "train.accumulate=2")
    runs.start(tmp_path / "two", *keys, "train.max_minutes=0", processes=2).finish()
    assert latest_checkpoint(tmp_path / "two").cursor.step == 1
    resumed = runs.start(tmp_path / "two", *keys).finish()  # on one process
    assert "train.accumulate=2" in resumed.log
    runs.assert_same_voice(alone.finish().run_dir, resumed.run_dir)
    assert runs.lines(alone.run_dir)[0]["loss"] == runs.lines(resumed.run_dir)[0]["loss"]


def test_an_overflow_on_one_process_is_skipped_by_all(runs, tmp_path):
    spy = f"""
import torch
from safetensors.torch import save_file
from fastspeech.training.stepping import Stepper
def call(self, parts, call=Stepper.__call__, rank=rank):
    step, learner = parts[0].cursor.step, self._learner
    learner.optimizer.scale.value.clamp_(max=1024)  # so that no other step overflows
    if (rank, step) == (1, 3):
        parts[0].batch.prosody[1, 0] = torch.inf
    losses = call(self, parts)
    state = learner.weights() | learner.state_dict() | dict(lr=learner.lr)
    state = {{k: v.clone() for k, v in state.items() if k != "random.cpu"}}
    save_file(state, f"{tmp_path}/{{rank}}-{{step}}")
    return losses
Stepper.__call__ = call
"""
    keys = "precision=fp16_master", "train.max_steps=5"
    runs.start(tmp_path / "run", *keys, processes=2, before=spy).finish()
    states = {(r, s): load_file(tmp_path / f"{r}-{s}") for r in (0, 1) for s in range(1, 6)}
    for step in range(1, 6):
        torch.testing.assert_close(states[0, step], states[1, step], rtol=0, atol=0)
    before, skipped, after = (states[0, step] for step in (2, 3, 4))
    assert skipped["loss_scale"] == before["loss_scale"] / 2
    assert skipped["applied_steps"] == before["applied_steps"] == after["applied_steps"] - 1
    assert skipped["mel.weight"].equal(before["mel.weight"]) and after["lr"] == skipped["lr"]


def test_the_roll_call_outwaits_a_slow_process_but_not_a_dead_one():
    store = torch.distributed.HashStore()
    store.set("asks/1", "a token from before a restart")
    leader, slow = (RollCall(store, rank, 2, patience=1) for rank in (0, 1))
    with ThreadPoolExecutor(1) as thread:
        name = thread.submit(leader.wait_for_all)
        time.sleep(1.5)
        assert slow.wait_for_all() == name.result()
    with pytest.raises(RuntimeError, match="process 1 has been silent"):
        RollCall(store, 0, 2, patience=0.1).wait_for_all()


def test_all_processes_give_the_reason_for_a_refusal(runs, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/config.yaml").write_text("mine: true")
    job = runs.start(tmp_path / "run", processes=2)
    assert job.exit_codes() == [1, 1] and job.log.count("would be lost") == 2


@pytest.mark.parametrize(
    ("name", "processes", "result"),
    [("auto", 4, "cuda:3"), ("cpu", 8, "cpu"), ("cuda:0", 4, "one GPU"), ("cuda", 5, "node=4")],
)
def test_each_process_gets_a_gpu_of_its_own(monkeypatch, hardware, name, processes, result):
    hardware("9.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    group = Group()
    group.size = processes
    if result.startswith("c"):
        assert str(group.device(name)) == result
    else:
        with pytest.raises(ConfigError, match=result):
            group.device(name)
