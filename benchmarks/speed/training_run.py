"""The speed and memory of whole runs of train.py on a CPU.

python -m benchmarks.speed.training_run overhead data.path=CORPUS model=base
python -m benchmarks.speed.training_run busy data.path=CORPUS
python -m benchmarks.speed.training_run checkpoint data.path=CORPUS model.output=mel
python -m benchmarks.speed.training_run memory data.path=CORPUS train.batch_frames=800

    overhead    the mel model's run, with loading and logging, against bare steps on its batches
    busy        the speed kept beside a process that occupies one core; and on an idle machine,
                the speed against a run whose every operator uses all of torch's threads
    checkpoint  the speed after a checkpoint, against a run that saves none
    memory      the peak resident memory in each fifth of a run that saves 20 checkpoints

Runs that are compared take turns: each is paused after every line that it logs.
"""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import psutil
import torch

from benchmarks.helpers.model import FIXED_THREADS, model_config, training_task
from benchmarks.helpers.processes import PausedRun, paused_run
from benchmarks.helpers.reporting import describe_machine, median_and_range, parser_for
from benchmarks.helpers.timing import interleave, ratios
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.config import DataConfig, TrainConfig
from fastspeech.engine.loader import Loader
from fastspeech.engine.trainer import Trainer
from fastspeech.preparation import prepare
from fastspeech.utils import Precision

_CPU = torch.device("cpu")


def _schedule(steps: int, log_every: int, checkpoint_every: int) -> list[str]:
    return [
        f"train.max_steps={steps}",
        f"train.log_every={log_every}",
        f"train.checkpoint_every={checkpoint_every}",
    ]


def overhead(folder: Path, keys: Sequence[str], rounds: int, steps: int) -> None:
    given = dict(key.partition("=")[::2] for key in keys)
    size, path = given.pop("model", "base"), given.pop("data.path", None)
    if given:
        sys.exit(f"overhead takes only data.path and model. Remove {', '.join(given)}.")
    keep_freed_memory()
    data = DataConfig(path=Path(path) if path else None)
    config = TrainConfig(data=data, model=model_config(size, output="mel"))
    task = training_task(config, prepare(data), _CPU)
    trainer, loader = Trainer(task, Precision(), _CPU), Loader(task, config.seed).steps(_CPU)

    every = steps or (25 if size == "small" else 1)
    keys = [*keys, f"model={size}", "model.output=mel", "device=cpu", f"train.log_every={every}"]
    whole, bare = [], []
    with paused_run(folder, [*keys, "train.checkpoint_every=100000"]) as run:
        for _ in range(rounds + 2):
            line, seconds = run.next_line()
            batches = [step.batches[0] for step in islice(loader, every)]
            start = time.perf_counter()
            loss = float(torch.stack([trainer.step([b])[0]["loss"] for b in batches]).mean())
            frames = sum(batch.real_frames for batch in batches)
            bare.append(frames / (time.perf_counter() - start))
            whole.append(frames / seconds)
            if not abs(loss - line["loss"]) < 0.3 * line["loss"]:
                sys.exit(f"The two are not doing the same work: losses {loss} and {line['loss']}.")
    whole, bare = whole[2:], bare[2:]  # past start-up
    print(f"train.py: {median_and_range(whole, ',.0f')} frames a second")
    print(f"The bare step: {median_and_range(bare, ',.0f')}")
    print(f"Ratio: {median_and_range(ratios(whole, bare), '.0%')}")


def busy(folder: Path, keys: Sequence[str], rounds: int, steps: int) -> None:
    every = steps or 40
    total = every * (rounds + 2)  # by default, the later half has the discriminator
    keys = [*keys, "device=cpu", *_schedule(total, every, total)]
    with ExitStack() as stack:
        spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
        stack.callback(spinner.kill)
        spinner.send_signal(signal.SIGSTOP)
        runs: dict[str, PausedRun] = {}
        for name, prelude in {"idle": "", "busy": "", "fixed": FIXED_THREADS}.items():
            runs[name] = stack.enter_context(paused_run(folder / name, keys, prelude))
            runs[name].next_line()  # past start-up

        def take_turn(name: str) -> float:
            spinner.send_signal(signal.SIGCONT if name == "busy" else signal.SIGSTOP)
            return runs[name].next_line()[1]

        seconds = interleave({name: partial(take_turn, name) for name in runs}, rounds)
    kept = ratios(seconds["idle"], seconds["busy"])
    against_fixed = ratios(seconds["fixed"], seconds["idle"])
    print(f"Speed kept beside a busy process: {median_and_range(kept, '.0%')}")
    print(f"Speed against fixed threads, when idle: {median_and_range(against_fixed, '.0%')}")


def checkpoint(folder: Path, keys: Sequence[str], rounds: int, steps: int) -> None:
    every, half = steps or 10, 10  # half is a number of lines
    total = 2 * half * every
    kept = []
    for number in range(rounds):
        with ExitStack() as stack:
            runs = []
            for interval in (total, total // 2):
                own = [*keys, "device=cpu", *_schedule(total, every, interval)]
                runs.append(stack.enter_context(paused_run(folder / f"{number}-{interval}", own)))
            lines = [[run.next_line()[1] for run in runs] for _ in range(2 * half - 1)]
        # The first line includes the start-up, and the halfway one a validation.
        before, after = (
            sum(plain for plain, _ in part) / sum(saving for _, saving in part)
            for part in (lines[1 : half - 1], lines[half:])
        )
        kept.append(after / before)
    print(f"Speed kept after a checkpoint: {median_and_range(kept, '.0%')}")


def memory(folder: Path, keys: Sequence[str], _: int, steps: int) -> None:
    steps, peaks = steps or 2000, [0] * 5
    keys = [*_schedule(steps, 1, max(steps // 20, 1)), *keys, f"run_dir={folder}"]
    metrics = folder / "metrics.jsonl"
    command = [sys.executable, "-m", "fastspeech", "train", *keys]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            if metrics.exists():
                fifth = min(metrics.read_bytes().count(b"\n") * 5 // steps, 4)
                with suppress(psutil.NoSuchProcess):
                    peaks[fifth] = max(peaks[fifth], run.memory_info().rss)
            time.sleep(0.2)
    if run.returncode:
        sys.exit(f"This failed: {' '.join(command)}")
    if not all(peaks):
        sys.exit("The run was too short to sample each fifth of it. Raise --steps.")
    print("Peak MiB in each fifth of the run:", *(peak >> 20 for peak in peaks))
    print(f"The last fifth takes {peaks[-1] / peaks[1]:.3f} times the second's.")


def main() -> None:
    parts = {part.__name__: part for part in (overhead, busy, checkpoint, memory)}
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("keys", nargs="*", help="settings for train.py, as key=value")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--steps", type=int, default=0, help="in a turn; for memory, in the run")
    given = parser.parse_intermixed_args()
    print(f"{describe_machine(_CPU)}. Each figure of speed is a median, with its range.")
    with tempfile.TemporaryDirectory() as folder:
        parts[given.part](Path(folder), ["init_from=null", *given.keys], given.rounds, given.steps)


if __name__ == "__main__":
    main()
