"""Steps of several batches: accumulated, or shared between processes."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import pytest
import torch
from safetensors.torch import load_file

from fastspeech import modes
from fastspeech.engine.distributed.group import Group
from fastspeech.engine.distributed.rendezvous import Rendezvous
from fastspeech.engine.loader import Loader
from fastspeech.errors import ConfigError

from ..helpers import assert_same_voice, checkpoints_of, read_metrics

CPU = torch.device("cpu")


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("mode", modes.names())
@pytest.mark.usefixtures("every_precision")
@pytest.mark.usefixtures("unaugmented")
def test_accumulation_gives_the_update_of_the_joined_batch(make_setting, mode, fixed):
    setting = make_setting(shuffle_words=0, energy_noise=0, compile=fixed)
    setting.voice = replace(setting.voice, model=replace(setting.voice.model, dropout=0))
    joined, summed = (setting.trainer(mode) for _ in range(2))
    step = next(Loader(summed.task, seed=1, accumulate=3).steps(CPU))
    assert (
        len({batch.real_frames for batch in step.batches}) == 3
    )  # so a mean of means would differ
    for trainer in (joined, summed):
        trainer.phases[0].optimizer.scale.value.clamp_(max=1024)
    expected = joined.step([joined.task.data.batch(list(chain(*step.plan)))])
    losses = summed.step(step.batches)

    rounding = torch.finfo(summed.precision.autocast or summed.precision.weights).eps
    torch.testing.assert_close(losses, expected, rtol=4 * rounding, atol=0)
    states = [each.parts()["acoustic.optimizer"].state_dict() for each in (summed, joined)]
    for key in ("exp_avg.", "exp_avg_sq."):  # the update follows from these
        found, wanted = (
            torch.cat([v.flatten() for k, v in each.items() if k.startswith(key)])
            for each in states
        )
        assert 0 <= (found - wanted).norm() < 8 * rounding * wanted.norm()
    assert states[0]["applied_steps"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["fp32", "bf16_master"])
def test_two_processes_take_the_steps_of_one_that_accumulates(runs, tmp_path, mode):
    keys = f"precision={mode}", "train.max_steps=6"
    alone = runs.start(tmp_path / "one", *keys, "train.accumulate=2")
    runs.start(tmp_path / "two", *keys, "train.max_minutes=0", processes=2).finish()
    assert checkpoints_of(tmp_path / "two").latest().step == 1
    resumed = runs.start(tmp_path / "two", *keys).finish()  # on one process
    assert "train.accumulate=2" in resumed.log
    assert_same_voice(alone.finish().run_dir, resumed.run_dir)
    assert "discriminator_loss" in read_metrics(resumed.run_dir)[-1]
    assert read_metrics(alone.run_dir)[0]["loss"] == read_metrics(resumed.run_dir)[0]["loss"]


def test_an_overflow_on_one_process_is_skipped_by_all(runs, tmp_path):
    spy = f"""
import torch
from safetensors.torch import save_file
from fastspeech.engine.trainer import Trainer
steps = []
def step(self, batches, *more, step=Trainer.step):
    steps.append(None)
    [phase] = self.phases
    phase.optimizer.scale.value.clamp_(max=1024)  # so that no other step overflows
    if (rank, len(steps)) == (1, 3):
        batches[0].prosody[1, 0] = torch.inf
    losses = step(self, batches, *more)
    state = {{k: torch.tensor(v) for k, v in phase.status(len(steps)).items()}}
    for name in ("weights", "acoustic.optimizer"):
        state |= {{k: v.clone() for k, v in self.parts()[name].state_dict().items()}}
    save_file(state, f"{tmp_path}/{{rank}}-{{len(steps)}}")
    return losses
Trainer.step = step
"""
    keys = "precision=fp16_master", "train.max_steps=5", "train.adversarial_weight=0"
    runs.start(tmp_path / "run", *keys, processes=2, before=spy).finish()
    states = {(r, s): load_file(tmp_path / f"{r}-{s}") for r in (0, 1) for s in range(1, 6)}
    for step in range(1, 6):
        torch.testing.assert_close(states[0, step], states[1, step], rtol=0, atol=0)
    before, skipped, after = (states[0, step] for step in (2, 3, 4))
    assert skipped["loss_scale"] == before["loss_scale"] / 2
    assert skipped["applied_steps"] == before["applied_steps"] == after["applied_steps"] - 1
    assert (
        skipped["head.projection.weight"].equal(before["head.projection.weight"])
        and after["lr"] == skipped["lr"]
    )


@pytest.mark.slow
def test_the_rendezvous_outwaits_a_slow_process_but_not_a_dead_one():
    store = torch.distributed.HashStore()
    store.set("asks/1", "a token from before a restart")
    leader, slow = (Rendezvous(store, rank, 2, patience=1) for rank in (0, 1))
    with ThreadPoolExecutor(1) as thread:
        name = thread.submit(leader.wait_for_all)
        time.sleep(1.5)
        assert slow.wait_for_all() == name.result()
    with pytest.raises(RuntimeError, match="process 1 has been silent"):
        Rendezvous(store, 0, 2, patience=0.1).wait_for_all()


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
