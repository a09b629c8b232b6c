from dataclasses import asdict, replace

import pytest
import torch
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from fastspeech import modes, ops
from fastspeech.engine.trainer import Trainer
from fastspeech.model.initialisation import new_voice
from fastspeech.preparation import prepare
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.task import FastSpeechTask

from ..helpers import read_metrics

CPU = torch.device("cpu")
_MAIN = """
import sys
from fastspeech.cli import main
from fastspeech.training.validation import Validator
Validator.preview = lambda *_: {{}}  # it takes most of the time
{before}
sys.exit(main(["train", *{arguments!r}]))
"""


class Runs:
    """Starting runs of the tiny model in processes of their own, and checking their logs."""

    def __init__(self, config, start_processes):
        self._start = start_processes
        self.keys = ["model=small", *(f"model.{k}={v}" for k, v in asdict(config.model).items())]
        self.keys += [f"data.path={config.data.path}", "device=cpu", "train.batch_frames=700"]

    def start(self, run_dir, *keys, processes=1, before=""):
        arguments = [*self.keys, *keys, f"run_dir={run_dir}"]
        code = _MAIN.format(before=before, arguments=arguments)
        job = self._start(code, run_dir.with_suffix(".log"), processes)
        job.run_dir = run_dir
        return job

    @staticmethod
    def assert_each_step_logged_once(run_dir, steps):
        """The events are read as they lie, with nothing purged by the reader."""
        paths = sorted(run_dir.glob("events.*"))
        events = [event for path in paths for event in LegacyEventFileLoader(str(path)).Load()]
        losses = [e.step for e in events if any(v.tag == "train/loss" for v in e.summary.value)]
        assert losses == [line["step"] for line in read_metrics(run_dir)] == [*range(1, steps + 1)]


@pytest.fixture
def runs(configure, start_processes):
    config = configure(None)
    prepare(config.data)
    ops.active_kernels(torch.device("cpu"))
    return Runs(config, start_processes)


class RunParts:
    """The parts of a run of the tiny model, for tests that take its steps themselves."""

    def __init__(self, config):
        self.corpus = prepare(config.data)
        self.config = choose_recipe(config, self.corpus, CPU)
        self.voice = new_voice(self.corpus, self.config.model)

    def task(self, mode="fp32", device=CPU):
        config = replace(self.config, precision=modes.named(mode))
        return FastSpeechTask(config, self.corpus, self.voice, device)

    def trainer(self, mode="fp32", device=CPU):
        torch.manual_seed(1)
        return Trainer(self.task(mode, device), modes.build(modes.named(mode)), device)


@pytest.fixture
def make_setting(configure, tiny_model):
    def make(model=tiny_model, **train):
        return RunParts(configure(None, {"max_steps": 100, **train}, model=model))

    return make


@pytest.fixture
def unaugmented(monkeypatch):
    """Leave a task's examples as its dataset gives them, down to the sampler's noise."""
    monkeypatch.setattr("fastspeech.training.task.augment", lambda examples, *_: examples)


@pytest.fixture
def before_each_step(monkeypatch):
    """Have a function called with the trainer and its batches."""

    def install(action):
        step = Trainer.step
        monkeypatch.setattr(Trainer, "step", lambda *given: action(*given[:2]) or step(*given))

    return install


@pytest.fixture
def after_each_step(monkeypatch):
    """Have a function called with the trainer."""

    def install(action):
        def step_and_act(trainer, *given, step=Trainer.step):
            losses = step(trainer, *given)
            action(trainer)
            return losses

        monkeypatch.setattr(Trainer, "step", step_and_act)

    return install
