import json
import multiprocessing
import os
import socket
import time
from dataclasses import asdict

import pytest
import torch
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from fastspeech import ops
from fastspeech.corpus import prepare
from fastspeech.voice import VoiceFile

# Forked from a server that has imported all this, a process starts in a tenth of the time.
_FORKS = multiprocessing.get_context("forkserver")
_PRELOADED = ["fastspeech.training", "fastspeech.corpus.preparation"]
_FORKS.set_forkserver_preload([*_PRELOADED, "torch._dynamo", "hydra"])
_MAIN = """
import os, sys, torch
from fastspeech.cli import main
os.environ.update(environment)
os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
torch.set_num_threads(1)
sys.modules['fastspeech.training.logs'].Logs.show = lambda *_: None  # it takes most of the time
exec(before)
sys.exit(main(["train", *arguments]))
"""


class Job:
    """`train` in processes of its own, with the variables that torchrun would set."""

    def __init__(self, run_dir, arguments, processes, before):
        self.run_dir, self._log = run_dir, run_dir.with_suffix(".log")
        with socket.create_server(("127.0.0.1", 0)) as free:
            meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
        self.processes = []
        for rank in range(processes):
            place = {"RANK": str(rank), "WORLD_SIZE": str(processes), **meeting}
            names = {"arguments": arguments, "log": self._log, "before": before, "rank": rank}
            names["environment"] = {**os.environ, **place}
            self.processes.append(_FORKS.Process(target=exec, args=(_MAIN, names), daemon=True))
            self.processes[-1].start()

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline and self.processes[0].is_alive(), self.log
            time.sleep(0.001)

    def exit_codes(self):
        for process in self.processes:
            process.join(300)
        return [process.exitcode for process in self.processes]

    def finish(self):
        assert set(self.exit_codes()) == {0}, self.log
        return self


class Runs:
    """Starting runs of the tiny model, and reading what they leave."""

    def __init__(self, config):
        self._jobs = []
        self.keys = ["model=small", *(f"model.{k}={v}" for k, v in asdict(config.model).items())]
        self.keys += [f"data.path={config.data.path}", "device=cpu", "train.batch_frames=700"]

    def start(self, run_dir, *keys, processes=1, before=""):
        arguments = [*self.keys, *keys, f"run_dir={run_dir}"]
        self._jobs.append(Job(run_dir, arguments, processes, before))
        return self._jobs[-1]

    def kill_all(self):
        for job in self._jobs:
            for process in job.processes:
                process.kill()

    @staticmethod
    def lines(run_dir):
        path = run_dir / "metrics.jsonl"
        return (
            [json.loads(line) for line in path.read_text().split("\n")[:-1]]
            if path.exists()
            else []
        )

    def assert_each_step_logged_once(self, run_dir, steps):
        """The events are read as they lie, with nothing purged by the reader."""
        paths = sorted(run_dir.glob("events.*"))
        events = [event for path in paths for event in LegacyEventFileLoader(str(path)).Load()]
        losses = [e.step for e in events if any(v.tag == "train/loss" for v in e.summary.value)]
        assert losses == [line["step"] for line in self.lines(run_dir)] == [*range(1, steps + 1)]

    @staticmethod
    def assert_same_voice(first, second):
        weights = [VoiceFile.load(run_dir).weights for run_dir in (first, second)]
        torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.fixture
def runs(configure):
    config = configure(None)
    prepare(config.data)
    ops.kernels_in_force(torch.device("cpu"))
    runs = Runs(config)
    yield runs
    runs.kill_all()
