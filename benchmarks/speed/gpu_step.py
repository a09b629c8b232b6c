"""A GPU's default step with no GPU: its memory traffic and launches, and the time for its batch.

python -m benchmarks.speed.gpu_step --peer 7a380d1

The step runs uncompiled on the `meta` device, in bf16_master and with a GPU's default batch, before
and after the discriminator joins. traffic.py says how it is counted.

THE TIMES ON AN H100 ARE ESTIMATES, NOT MEASUREMENTS. Each operator is given the longer of its
memory traffic and its products at the rates that traffic.py assumes, plus a launch. That leaves out
attention's arithmetic and the GRU's latency, so a real step will take longer.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.helpers import synthetic
from benchmarks.helpers.peers import ROOT, check_out, environment_for
from benchmarks.helpers.reporting import describe, parser_for, spread
from benchmarks.helpers.traffic import Traffic
from fastspeech import modes
from fastspeech.config import ModelConfig, ScheduleConfig, TrainConfig, preset
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine.trainer import Trainer
from fastspeech.ops.device import keep_freed_memory
from fastspeech.training.dataset import new_voice
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.task import FastSpeechTask

_CLIPS, _PROCESSES, _STEPS = 2000, 8, 1000
_FRAMES = {"small": 3200, "base": 16_000}  # a GPU's default batches
_SHOWN_OPERATORS = 8


def _task(corpus: PreparedCorpus, size: str) -> FastSpeechTask:
    """Make the default task. As on a GPU, every batch has one shape."""
    train = ScheduleConfig(max_steps=_STEPS, batch_frames=_FRAMES[size], compile=True)
    model, precision = ModelConfig(**preset("model", size)), modes.named("bf16_master")
    asked = TrainConfig(model=model, precision=precision, train=train)
    config = choose_recipe(asked, corpus, torch.device("cpu"))
    return FastSpeechTask(config, corpus, new_voice(corpus, config.model), torch.device("meta"))


def _traffic(task: FastSpeechTask, step: int) -> Traffic:
    meta, items = torch.device("meta"), task.plan(0)[0]
    batch = task.batch(items, np.random.default_rng(0), [items]).to(meta)
    with patch.object(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", id):
        trainer = Trainer(task, modes.build(modes.named("bf16_master")), meta)
        trainer.begin(step)
        for _ in range(2):  # the first makes the optimizer's state
            with Traffic() as traffic:
                trainer.step([batch])
    return traffic


def _counts(corpus: PreparedCorpus) -> Iterator[tuple[str, float]]:
    for size, frames in _FRAMES.items():
        for stage, step in (("alone", 0), ("with the discriminator", _STEPS)):
            traffic, name = _traffic(_task(corpus, size), step), f"{size}, {stage}"
            yield f"{name}: GB moved", traffic.moved.total() / 1e9
            yield f"{name}: launches", traffic.launches.total()
            yield f"{name}: estimated million frames a second", frames / traffic.seconds / 1e6
            most = traffic.moved.most_common(_SHOWN_OPERATORS)
            print(f"{name}:", *(f"{op} {n / 1e9:.2f} GB," for op, n in most), file=sys.stderr)
            print(f"{name}:", traffic.launches.most_common(_SHOWN_OPERATORS), file=sys.stderr)


def _batch_milliseconds(task: FastSpeechTask, epoch: int, processes: int) -> float:
    plan, random = task.plan(epoch), np.random.default_rng(0)
    steps = [plan[at : at + processes] for at in range(0, len(plan) - processes, processes)]
    start = time.perf_counter()
    for step in steps:
        task.batch(step[0], random, step)
    return 1000 * (time.perf_counter() - start) / len(steps)


def _figures(corpus: PreparedCorpus, count: bool) -> dict[str, float]:
    torch.set_num_threads(1)
    keep_freed_memory()
    task = _task(corpus, "base")
    timed = partial(_batch_milliseconds, task)
    figures = {
        "Building a batch of base in the first epoch, ms": timed(0, 1),
        "The same later, ms": timed(1, 1),
        f"The same with {_PROCESSES} processes, ms": timed(2, _PROCESSES),
    }
    return figures | dict(_counts(corpus) if count else ())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--peer", help="a commit")
    parser.add_argument("--rounds", type=int, default=3, help="of the timings")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.worker:
        print(json.dumps(_figures(PreparedCorpus(given.worker[0]), given.worker[1] == "0")))
        return

    with tempfile.TemporaryDirectory() as name:
        corpus = synthetic.write_corpus(Path(name) / "features", _CLIPS)
        checkouts = {"Ours": ROOT}
        if given.peer:
            checkouts[given.peer] = check_out(given.peer, Path(name) / "peer")
        found: dict[str, dict[str, list[float]]] = {}
        for number in range(given.rounds):
            for side, checkout in checkouts.items():
                command = [sys.executable, __file__, "--worker", str(corpus.folder), str(number)]
                printed = subprocess.check_output(command, env=environment_for(checkout))
                for figure, value in json.loads(printed).items():
                    found.setdefault(figure, {}).setdefault(side, []).append(value)
    print(f"{describe(torch.device('cpu'))}\n\n| | {' | '.join(checkouts)} |")
    print("| --- " * (len(checkouts) + 1) + "|")
    for figure, sides in found.items():
        cells = [spread(v, ".1f") if v[1:] else f"{v[0]:,.4g}" for v in sides.values()]
        print(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
