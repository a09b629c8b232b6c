"""Runs in processes that are killed and signalled. FASTSPEECH_KILLS=20 gives the long form."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fastspeech.model.loading import load_model
from fastspeech.voice import VoiceFile

from ..helpers import ROOT, assert_same_voice, checkpoints_of, read_metrics

pytestmark = pytest.mark.slow

KILLS = int(os.getenv("FASTSPEECH_KILLS", "2"))
CASES = [("fp32", 1), ("fp16_master", 2)] + [("fp16_master", 1), ("fp32", 2)] * (KILLS > 2)
TRAIN = ROOT / "train.py"
ENDLESS = ("train.max_steps=100000", "train.log_every=1")
# A tiny checkpoint is written too fast to aim at.
SLOW_DISK = """
import os, time
flush = os.fsync
os.fsync = lambda file: (time.sleep(0.03), flush(file))
"""


@pytest.mark.parametrize(("mode", "processes"), CASES)
def test_a_run_killed_at_random_ends_as_an_unbroken_one(runs, tmp_path, mode, processes):
    steps, run_dir, dice = 14 * KILLS + 4, tmp_path / "killed", random.Random(processes)
    keys = [f"precision={mode}", f"train.max_steps={steps}", "train.log_every=1"]
    runs.start(tmp_path / "unbroken", *keys, processes=processes).finish()
    keys.append("train.checkpoint_every=5")  # which must not change the weights either

    def writing():
        return any(run_dir.glob("checkpoints/.*.partial"))

    cut_short = 0
    for kill in range(KILLS):
        saved = checkpoints_of(run_dir).latest()  # the first kill may come before there is one
        job = runs.start(run_dir, *keys, processes=processes, before=SLOW_DISK)
        job.wait_until(lambda starts=kill: len(list(run_dir.glob("events.*"))) > starts)
        goal = (saved.step if saved else 6 * (kill > 0)) + dice.randint(1, 7)
        job.wait_until(lambda goal=goal: len(read_metrics(run_dir)) >= goal)
        if kill % 2:
            job.wait_until(writing)
        else:
            time.sleep(dice.uniform(0, 0.05))
        victim = 0 if kill % 2 else dice.randrange(processes)
        job.processes[victim].kill()
        assert job.exit_codes() == [-9 if rank == victim else 1 for rank in range(processes)]
        assert processes == 1 or "Lost contact with another process" in job.log
        cut_short += writing()
        if (run_dir / "voice.safetensors").exists():
            load_model(VoiceFile.load(run_dir))

    assert "Resuming" in runs.start(run_dir, *keys, processes=processes).finish().log
    assert_same_voice(tmp_path / "unbroken", run_dir)
    runs.assert_each_step_logged_once(run_dir, steps)
    assert cut_short >= KILLS // 4 and not list(run_dir.rglob("*.partial"))
    print(f"{KILLS} kills in {steps} steps, {cut_short} of them while a checkpoint was written")


@pytest.mark.parametrize(
    ("number", "times", "processes"),
    [(signal.SIGTERM, 2, 1), (signal.SIGINT, 1, 1), (signal.SIGUSR1, 1, 2)],
)
def test_a_signal_to_any_process_saves_and_stops_them_all(runs, tmp_path, number, times, processes):
    job = runs.start(tmp_path / "run", *ENDLESS, processes=processes, before=SLOW_DISK)
    job.wait_until(lambda: read_metrics(job.run_dir))
    for _ in range(times):
        os.kill(job.processes[-1].pid, number)
        time.sleep(0.02)
    assert job.exit_codes() == [128 + number] * processes
    step = checkpoints_of(job.run_dir).latest().step
    assert job.log.count(f"Saved at step {step}. Resume with:") == 1
    runs.assert_each_step_logged_once(job.run_dir, step)


def test_ctrl_c_saves_though_it_has_ended_the_reader_of_the_log(runs, tmp_path):
    broken = "reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 2)"
    job = runs.start(tmp_path / "run", *ENDLESS, before=broken)
    job.wait_until(lambda: read_metrics(job.run_dir))
    os.kill(job.processes[0].pid, signal.SIGINT)
    assert job.exit_codes() == [130] and checkpoints_of(job.run_dir).latest()


def test_a_second_ctrl_c_does_not_wait_for_the_disk(runs, tmp_path):
    stuck = "import time, safetensors.torch as s; s.save_file = lambda *_: time.sleep(3600)"
    job = runs.start(tmp_path / "run", *ENDLESS, before=stuck)
    job.wait_until(lambda: read_metrics(job.run_dir))
    os.kill(job.processes[0].pid, signal.SIGINT)
    job.wait_until(lambda: any(job.run_dir.glob("checkpoints/.*.partial")))
    os.kill(job.processes[0].pid, signal.SIGINT)
    assert job.exit_codes() == [130]
    assert "Ctrl-C again" in job.log and "Resume with:" in job.log


@pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")
def test_torchrun_restarts_a_run_and_passes_on_a_signal(runs, tmp_path, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    keys = [*ENDLESS, "train.checkpoint_every=5", "precision=fp16_master"]
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "--max-restarts=1"]
    options.append("--signals-to-handle=SIGTERM,SIGINT,SIGUSR1")
    with (tmp_path / "log").open("w") as log:
        command = [sys.executable, "-m", "torch.distributed.run", *options, TRAIN, *runs.keys]
        torchrun = subprocess.Popen([*command, *keys], cwd=tmp_path, stderr=log)

    def wait_for(pattern, count):
        while len(list(tmp_path.glob(f"runs/*/{pattern}"))) < count:
            assert torchrun.poll() is None, (tmp_path / "log").read_text()
            time.sleep(0.02)

    try:
        wait_for("voice.safetensors", 1)
        tasks = Path(f"/proc/{torchrun.pid}/task").glob("*/children")
        os.kill(max(int(pid) for task in tasks for pid in task.read_text().split()), signal.SIGKILL)
        wait_for("events.*", 2)
        torchrun.send_signal(signal.SIGUSR1)
        torchrun.wait(120)
    finally:
        torchrun.terminate()
    [run_dir] = tmp_path.glob("runs/*")  # one, though each start had its own time to name it by
    step, text = checkpoints_of(run_dir).latest().step, (tmp_path / "log").read_text()
    assert "Resuming" in text and f"Saved at step {step}. Resume with: torchrun" in text
    runs.assert_each_step_logged_once(run_dir, step)


def test_a_process_that_torchrun_leaves_behind_saves_and_stops(runs, tmp_path):
    orphaned = """
import itertools, os
os.environ["TORCHELASTIC_RUN_ID"] = "x"
calls = itertools.count()
os.getppid = lambda calls=calls: 1 if next(calls) >= 3 else 99
"""
    job = runs.start(tmp_path / "run", *ENDLESS, before=orphaned)
    assert job.exit_codes() == [128 + signal.SIGHUP]
    assert "torchrun has gone" in job.log and checkpoints_of(job.run_dir).latest().step == 3
