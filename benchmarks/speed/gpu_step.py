"""The memory traffic and launches of a GPU's default step, counted with no GPU.

python -m benchmarks.speed.gpu_step

The step runs uncompiled on the `meta` device, in bf16_master and with a GPU's default batch, before
and after the discriminator joins. The host's time to build such a batch is also measured.

The speeds on an H100 are estimates, not measurements. Each operator is given the longer of its
memory traffic and its products, at the rates in benchmarks/helpers/traffic.py, plus a launch. That
leaves out attention's arithmetic and the GRU's latency, so a real step will take longer.
"""

import tempfile
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.helpers import synthetic
from benchmarks.helpers.model import model_config, training_task
from benchmarks.helpers.reporting import (
    describe_machine,
    median_and_range,
    parser_for,
    print_header,
    print_row,
)
from benchmarks.helpers.traffic import Traffic
from fastspeech import modes
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.config import ScheduleConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine import Task
from fastspeech.engine.trainer import Trainer

_CLIPS = 2000
_PROCESSES = 8
_STEPS = 1000
_FRAMES = {"small": 3200, "base": 16_000}  # a GPU's default batches
_SHOWN_OPERATORS = 8


def _task(corpus: PreparedCorpus, size: str) -> Task:
    """Make the default task. As on a GPU, every batch has one shape."""
    train = ScheduleConfig(max_steps=_STEPS, batch_frames=_FRAMES[size], compile=True)
    config = TrainConfig(
        model=model_config(size), precision=modes.named("bf16_master"), train=train
    )
    return training_task(config, corpus, torch.device("meta"))


def _traffic(task: Task, step: int) -> Traffic:
    meta, items = torch.device("meta"), task.plan(0)[0]
    batch = task.batch(items, np.random.default_rng(0), [items]).to(meta)
    with patch.object(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", id):
        trainer = Trainer(task, modes.build(modes.named("bf16_master")), meta)
        trainer.begin(step)
        for _ in range(2):  # the first makes the optimizer's state
            with Traffic() as traffic:
                trainer.step([batch])
    return traffic


def _report_traffic(corpus: PreparedCorpus, operators: bool) -> None:
    print_header("Model", "Phase", "GB moved", "Launches", "Estimated million frames a second")
    for size, frames in _FRAMES.items():
        for phase, step in (("before the discriminator", 0), ("with it", _STEPS)):
            traffic = _traffic(_task(corpus, size), step)
            moved, speed = traffic.moved.total() / 1e9, frames / traffic.seconds / 1e6
            print_row(size, phase, f"{moved:.3g}", traffic.launches.total(), f"{speed:.2f}")
            for name, count in traffic.moved.most_common(_SHOWN_OPERATORS) if operators else ():
                print_row("", name, f"{count / 1e9:.2f}", traffic.launches[name], "")


def _batch_milliseconds(task: Task, epoch: int, processes: int) -> float:
    plan, random = task.plan(epoch), np.random.default_rng(0)
    steps = [plan[at : at + processes] for at in range(0, len(plan) - processes, processes)]
    start = time.perf_counter()
    for step in steps:
        task.batch(step[0], random, step)
    return 1000 * (time.perf_counter() - start) / len(steps)


def _report_batching(corpus: PreparedCorpus, rounds: int) -> None:
    cases = {"in the first epoch": 1, "later": 1, f"with {_PROCESSES} processes": _PROCESSES}
    times = defaultdict(list)
    for _ in range(rounds):
        task = _task(PreparedCorpus(corpus.folder), "base")  # with nothing cached
        for epoch, (name, processes) in enumerate(cases.items()):
            times[name].append(_batch_milliseconds(task, epoch, processes))
    for name, figures in times.items():
        print(f"Building a batch of base {name}: {median_and_range(figures, '.1f')} ms")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of timing the batches")
    parser.add_argument("--operators", action="store_true", help="list those that move the most")
    given = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    print(describe_machine(torch.device("cpu")))
    with tempfile.TemporaryDirectory() as folder:
        corpus = synthetic.write_corpus(Path(folder, "features"), _CLIPS)
        _report_batching(corpus, given.rounds)
        print()
        _report_traffic(corpus, given.operators)


if __name__ == "__main__":
    main()
