"""All that needs a GPU, in one command that ends in one table: `make gpu-check`.

It installs and downloads nothing. Each check has a process of its own, since a fault in a kernel
spoils every later CUDA call of its process. The most telling come first, and each has a deadline,
so the table is there within ten minutes whatever fails or hangs.

The dry run, `--device cpu`, makes the same checks of the same models on tools/simulated_cuda, with
smaller batches and fewer steps. What that cannot simulate runs on the CPU, and its row says so.
"""

import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen, TimeoutExpired
from typing import Any, NamedTuple

import torch

from benchmarks.helpers import synthetic
from benchmarks.helpers.peers import ROOT
from benchmarks.helpers.reporting import describe, parser_for
from fastspeech import modes

_MODES, _SIZES = modes.names(), ("small", "base")
_CHECKS = ["doctor", "tests", "commands", "small", *_MODES, "synthesis", "processes", "compiled"]
_CHECKS += ["speed", "step", "kernels"]
# Seconds from the start: for the build, for the checks that run side by side, and for the timings.
_DEADLINES = {"cuda": (150, 400, 580), "cpu": (300, 4800, 6000)}
_KEPT_A_CHECK = 20  # seconds, so that one which hangs leaves time for those that wait for it
_OF_COMMANDS = ("av", "espeakng_loader", "hydra", "librosa")
_SHOWN_LINES = 40
_THREADS_A_CHECK, _GIB_A_CHECK = 2, 8
_GPU, _CPU = torch.device("cuda"), torch.device("cpu")
_SIMULATED = ("-m", "tools.simulated_cuda")
_TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
_DRY_RUN_STEPS, _DRY_RUN_FRAMES = 20, 1100
_FALLBACK = re.compile(
    r"^(Going on without|Using torch's own|Attention is .* (failed|differs)).*", re.M
)


class Check(NamedTuple):
    name: str
    arguments: tuple[object, ...]  # of Python
    lacking: str | None = None  # why it is skipped


class Row(NamedTuple):
    check: str
    result: str  # ok, skipped or FAILED
    seconds: str
    detail: str


def _parts(output: str) -> list[Row]:
    """A row for each of a benchmark's own."""
    table = [line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("| ")]
    labelled = [[f"{k}: {v}" for k, v in zip(table[0], row, strict=True)] for row in table]
    return [
        Row(f"- {row[0]}", "", "", "; ".join(cells[1:]))
        for row, cells in zip(table[2:], labelled[2:], strict=True)
    ]


def _finish(command: list[str], threads: int | None, seconds: float) -> "CompletedProcess[str]":
    limits = {"OMP_NUM_THREADS": str(threads)} if threads else {}
    options: dict[str, Any] = {"stdout": PIPE, "stderr": PIPE, "start_new_session": True}
    with Popen(command, cwd=ROOT, env=os.environ | limits, text=True, **options) as process:
        try:
            output = process.communicate(timeout=seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its workers too
    return CompletedProcess(command, process.returncode, *output)


def _run(name: str, *arguments: object, until: float, threads: int | None = None) -> list[Row]:
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    if start >= until:
        return [Row(name, "FAILED", "0", "No time was left. Run it alone, with ONLY=.")]
    print(f"Started: {name}", file=sys.stderr, flush=True)
    try:
        done = _finish(command, threads, until - start)
    except TimeoutExpired:
        return [Row(name, "FAILED", f"{until - start:.0f}", "It ran out of time.")]
    seconds = f"{time.perf_counter() - start:.0f}"
    if done.returncode:
        errors = done.stderr.splitlines()[-_SHOWN_LINES:]
        print(f"--- {name} failed:", done.stdout, *errors, sep="\n", file=sys.stderr, flush=True)
        return [Row(name, "FAILED", seconds, f"Exit code {done.returncode}; see above.")]
    if name == "doctor":
        print(done.stdout, file=sys.stderr, flush=True)
        return [Row(name, "ok", seconds, "Every kernel matches its reference.")]
    if fallback := _FALLBACK.search(done.stderr):
        return [Row(name, "FAILED", seconds, fallback[0]), *_parts(done.stdout)]
    parts = _parts(done.stdout)
    return [
        Row(name, "ok", seconds, "" if parts else "".join(done.stdout.splitlines()[-1:])),
        *parts,
    ]


def _room_for(device: torch.device) -> int:
    """How many of the untimed checks can run side by side."""
    if device.type == "cpu":
        return 1
    by_memory = torch.cuda.mem_get_info(device)[0] // (_GIB_A_CHECK << 30)
    return max(1, min(by_memory, len(os.sched_getaffinity(0)) // _THREADS_A_CHECK))


class Plan:
    """The checks, by the names that select them. A dry run is for a machine with no GPU."""

    def __init__(self, dry_run: bool, folder: Path) -> None:
        self._dry_run, self._folder = dry_run, folder
        self._half = "bf16_master" if dry_run else modes.fastest_safe(_GPU)[0]
        self._on_gpu = _SIMULATED if dry_run else ()
        # For what the simulation lacks: torch.compile, child processes and the CUDA sources.
        self._real_device, self._note = (_CPU, ", on the CPU") if dry_run else (_GPU, "")

    def doctor(self) -> Check:
        return Check("doctor", (*self._on_gpu, "-m", "fastspeech", "doctor"))

    def untimed(self) -> Iterator[tuple[str, Check]]:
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
        lacking = "needs two GPUs" if alone else None
        run = *self._on_gpu, *self._short_run("two", "base", half)
        yield "processes", Check("base in two processes", (*_TORCHRUN, *run), lacking)
        # With a second GPU, the graph is cut between the buckets of its all-reduce.
        run = *self._short_run("compiled", "base", half), "--compile", "--device", real
        launcher, where = ((), "") if alone else (_TORCHRUN, " in two processes")
        yield "compiled", Check(f"base compiled{where}{self._note}", (*launcher, *run))

    def timed(self) -> Iterator[tuple[str, Check]]:
        half, where = self._half, ("--device", self._real_device)
        for size in _SIZES:
            longer = () if self._dry_run else ("--clips", 1000, "--steps", 300)
            run = *self._on_gpu, *self._short_run(f"speed-{size}", size, half), *longer
            yield "speed", Check(f"the speed of {size}", run)

        clips, lengths = 3 if self._dry_run else 28, self._folder / "lengths.tsv"
        synthetic.write_lengths(synthetic.write_corpus(self._folder / "features", clips), lengths)
        contenders = ["padded", half] + [f"{half}_compiled"] * (half == "bf16_master")
        step = (
            "-m",
            "benchmarks.speed.train_step",
            lengths,
            *where,
            "--clips",
            clips,
            "--contenders",
        )
        yield "step", Check(f"a step of the mel model{self._note}", (*step, *contenders))
        types = ["float32"] if self._dry_run else ["float32", "float16"]
        layers = (
            "-m",
            "benchmarks.speed.layers",
            *where,
            "--sizes",
            "base",
            "--rounds",
            7,
            "--dtypes",
            *types,
        )
        yield "kernels", Check(f"the layers{self._note}", layers)

    def _short_run(self, name: str, size: str, mode: str) -> tuple[object, ...]:
        brief = ("--steps", _DRY_RUN_STEPS, "--batch-frames", _DRY_RUN_FRAMES) * self._dry_run
        model = "--model", size, "--precision", mode
        return "-m", "tools.gpu_check.short_run", self._folder / name, *model, *brief

    def _training(self, size: str, mode: str) -> Check:
        lacking = None if self._dry_run else modes.build(modes.named(mode)).shortfall(_GPU)
        run = *self._on_gpu, *self._short_run(f"{size}-{mode}", size, mode)
        return Check(f"{size} in {mode}", run, lacking)

    def _commands(self, size: str) -> Check:
        missing = ", ".join(name for name in _OF_COMMANDS if not find_spec(name))
        keys = [f"model={size}", f"train.max_steps={_DRY_RUN_STEPS if self._dry_run else 100}"]
        keys += [f"train.batch_frames={_DRY_RUN_FRAMES}"] * self._dry_run
        run = (
            *self._on_gpu,
            "-m",
            "tools.gpu_check.train_and_speak",
            self._folder / f"demo-{size}",
            *keys,
        )
        return Check(f"train.py and infer.py with {size}", run, missing and f"needs {missing}")


def _deadlines(checks: int, at_once: int, end: float) -> list[float]:
    return [end - _KEPT_A_CHECK * (later // at_once) for later in reversed(range(checks))]


def _checks(device: torch.device, wanted: Collection[str], folder: Path) -> Iterator[list[Row]]:
    plan, start = Plan(device.type == "cpu", folder), time.perf_counter()
    built, checked, timed = (start + seconds for seconds in _DEADLINES[device.type])

    def take(check: Check, until: float, threads: int | None = None) -> list[Row]:
        if check.lacking:
            return [Row(check.name, "skipped", "", check.lacking)]
        return _run(check.name, *check.arguments, until=until, threads=threads)

    if "doctor" in wanted:
        yield take(plan.doctor(), built)
    untimed = [check for key, check in plan.untimed() if key in wanted]
    with ThreadPoolExecutor(room := _room_for(device)) as pool:
        ends = _deadlines(len(untimed), room, checked)
        threads = min(_THREADS_A_CHECK, torch.get_num_threads())
        yield from pool.map(partial(take, threads=threads), untimed, ends)
    timings = [check for key, check in plan.timed() if key in wanted]
    yield from map(take, timings, _deadlines(len(timings), 1, timed))


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="*", choices=_CHECKS, help="all of them by default")
    arguments = parser.parse_args()
    device, wanted = torch.device(arguments.device), arguments.only or _CHECKS
    if device.type == "cuda" and not torch.cuda.is_available():
        sys.exit(
            f"torch {torch.__version__} in {sys.executable} sees no GPU. Name another Python with "
            "PYTHON=, or rehearse the checks with DEVICE=cpu."
        )
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        rows = [row for part in _checks(device, wanted, Path(folder)) for row in part]
    dry_run = "A dry run on a simulated GPU, whose speeds mean nothing. " * (device.type == "cpu")
    print(f"\n{dry_run}{describe(device)}, {time.perf_counter() - start:.0f} s in all\n")
    for row in [("Check", "Result", "Seconds", "Detail"), ["---"] * 4, *rows]:
        print(f"| {' | '.join(row)} |")
    return int(any(row.result == "FAILED" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
