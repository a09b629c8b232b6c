"""The list of checks, and the command of each."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.helpers import synthetic
from fastspeech import modes

_MODES = modes.names()
_SIZES = ("small", "base")
_UNTIMED = ("tests", "commands", "small", *_MODES, "synthesis", "processes", "compiled")
CHECK_NAMES = ("doctor", *_UNTIMED, "speed", "step", "kernels")
_COMMAND_DEPENDENCIES = ("av", "espeakng_loader", "hydra", "librosa")
_GPU = torch.device("cuda")
_CPU = torch.device("cpu")
_SIMULATED = ("-m", "tools.simulated_cuda")
_TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
_DRY_RUN_STEPS = 20
_DRY_RUN_FRAMES = 1100


class Check(NamedTuple):
    """One command to run, under its name in the table."""

    name: str
    arguments: tuple[object, ...]  # for the Python interpreter
    skip_reason: str | None = None


class CheckPlan:
    """The checks for a GPU, or for a dry run on a machine that has none."""

    def __init__(self, dry_run: bool, folder: Path) -> None:
        self._dry_run, self._folder = dry_run, folder
        self._half = "bf16_master" if dry_run else modes.auto_mode(_GPU)[0]
        self._on_gpu = _SIMULATED if dry_run else ()
        # For what the simulation lacks: torch.compile, child processes and the CUDA sources.
        self._real_device, self._note = (_CPU, ", on the CPU") if dry_run else (_GPU, "")

    def doctor(self) -> Check:
        return Check("doctor", (*self._on_gpu, "-m", "fastspeech", "doctor"))

    def untimed(self) -> Iterator[tuple[str, Check]]:
        """Yield the checks that may run side by side, each with the name that selects it."""
        half, real = self._half, self._real_device
        chosen = ["-k", "cpu", "-m", "not gpu"] if self._dry_run else ["-m", "gpu"]
        pytest = "-m", "pytest", "tests/ops", "-q", "--tb=short", "-p", "no:cacheprovider"
        yield "tests", Check(f"the kernels' tests{self._note}", (*pytest, *chosen))
        for size in _SIZES:
            yield "commands", self._commands(size)
        for mode in dict.fromkeys([half, "fp16_master"]):
            yield "small", self._training("small", mode)
        for mode in _MODES:
            yield mode, self._training("base", mode)
        yield "synthesis", Check("synthesis", (*self._on_gpu, "-m", "tools.gpu_check.speaking"))

        alone = not self._dry_run and torch.cuda.device_count() < 2
        skip_reason = "needs two GPUs" if alone else None
        run = *self._on_gpu, *self._short_run("two", "base", half)
        yield "processes", Check("base in two processes", (*_TORCHRUN, *run), skip_reason)
        # With a second GPU, the graph is cut between the buckets of its all-reduce.
        run = *self._short_run("compiled", "base", half), "--compile", "--device", real
        launcher, where = ((), "") if alone else (_TORCHRUN, " in two processes")
        yield "compiled", Check(f"base compiled{where}{self._note}", (*launcher, *run))

    def timed(self) -> Iterator[tuple[str, Check]]:
        """Yield the checks that need the device to themselves."""
        half, where = self._half, ("--device", self._real_device)
        for size in _SIZES:
            longer = () if self._dry_run else ("--clips", 1000, "--steps", 300)
            run = *self._on_gpu, *self._short_run(f"speed-{size}", size, half), *longer
            yield "speed", Check(f"the speed of {size}", run)

        clips, lengths = 3 if self._dry_run else 28, self._folder / "lengths.tsv"
        synthetic.write_lengths(synthetic.write_corpus(self._folder / "features", clips), lengths)
        contenders = ["padded", half]
        if half == "bf16_master":
            contenders.append("bf16_master_compiled")
        step = "-m", "benchmarks.speed.train_step", lengths, *where, "--clips", clips
        name = f"a step of the mel model{self._note}"
        yield "step", Check(name, (*step, "--contenders", *contenders))
        types = ["float32"] if self._dry_run else ["float32", "float16"]
        layers = "-m", "benchmarks.speed.layers", *where, "--sizes", "base", "--rounds", 7
        yield "kernels", Check(f"the layers{self._note}", (*layers, "--dtypes", *types))

    def _short_run(self, name: str, size: str, mode: str) -> tuple[object, ...]:
        options: list[object] = ["--model", size, "--precision", mode]
        if self._dry_run:
            options += ["--steps", _DRY_RUN_STEPS, "--batch-frames", _DRY_RUN_FRAMES]
        return "-m", "tools.gpu_check.short_run", self._folder / name, *options

    def _training(self, size: str, mode: str) -> Check:
        skip_reason = None if self._dry_run else modes.build(modes.named(mode)).shortfall(_GPU)
        run = *self._on_gpu, *self._short_run(f"{size}-{mode}", size, mode)
        return Check(f"{size} in {mode}", run, skip_reason)

    def _commands(self, size: str) -> Check:
        missing = ", ".join(name for name in _COMMAND_DEPENDENCIES if not find_spec(name))
        keys = [f"model={size}", f"train.max_steps={_DRY_RUN_STEPS if self._dry_run else 100}"]
        if self._dry_run:
            keys.append(f"train.batch_frames={_DRY_RUN_FRAMES}")
        run_dir = self._folder / f"demo-{size}"
        run = *self._on_gpu, "-m", "tools.gpu_check.train_and_speak", run_dir, *keys
        return Check(f"train.py and infer.py with {size}", run, missing and f"needs {missing}")
