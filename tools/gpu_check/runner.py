"""Running the checks in processes of their own, each with a deadline."""

import os
import re
import signal
import sys
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen, TimeoutExpired
from typing import Any, NamedTuple

import torch

from benchmarks.helpers.processes import ROOT
from tools.gpu_check.plan import Check, CheckPlan

# Seconds from the start: for the build, for the checks that run side by side, and for the timings.
_DEADLINES = {"cuda": (150, 400, 580), "cpu": (300, 4800, 6000)}
_RESERVED_SECONDS = 20  # for each waiting check, in case an earlier one hangs
_SHOWN_LINES = 40
_THREADS_PER_CHECK = 2
_GIB_PER_CHECK = 8
_FALLBACK = re.compile(
    r"^(Going on without|Using torch's own|Attention is .* (failed|differs)).*", re.M
)


class CheckResult(NamedTuple):
    """One row of the final table."""

    check: str
    result: str  # ok, skipped or FAILED
    seconds: str
    detail: str


def _table_rows(output: str) -> list[CheckResult]:
    """Convert the Markdown table in a check's output into rows of the final table."""
    table = [line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("| ")]
    labelled = [[f"{k}: {v}" for k, v in zip(table[0], row, strict=True)] for row in table]
    return [
        CheckResult(f"- {row[0]}", "", "", "; ".join(cells[1:]))
        for row, cells in zip(table[2:], labelled[2:], strict=True)
    ]


def _run_process(
    command: list[str], threads: int | None, seconds: float
) -> "CompletedProcess[str]":
    limits = {"OMP_NUM_THREADS": str(threads)} if threads else {}
    options: dict[str, Any] = {"stdout": PIPE, "stderr": PIPE, "start_new_session": True}
    with Popen(command, cwd=ROOT, env=os.environ | limits, text=True, **options) as process:
        try:
            output = process.communicate(timeout=seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its workers too
    return CompletedProcess(command, process.returncode, *output)


def _run(
    name: str, *arguments: object, until: float, threads: int | None = None
) -> list[CheckResult]:
    """Run one check until the time `until` at the latest, and return its rows."""
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    if start >= until:
        return [CheckResult(name, "FAILED", "0", "No time was left. Run it alone, with ONLY=.")]
    print(f"Started: {name}", file=sys.stderr, flush=True)
    try:
        done = _run_process(command, threads, until - start)
    except TimeoutExpired:
        return [CheckResult(name, "FAILED", f"{until - start:.0f}", "It ran out of time.")]
    seconds = f"{time.perf_counter() - start:.0f}"
    if done.returncode:
        errors = done.stderr.splitlines()[-_SHOWN_LINES:]
        print(f"--- {name} failed:", done.stdout, *errors, sep="\n", file=sys.stderr, flush=True)
        return [CheckResult(name, "FAILED", seconds, f"Exit code {done.returncode}; see above.")]
    if name == "doctor":
        print(done.stdout, file=sys.stderr, flush=True)
        return [CheckResult(name, "ok", seconds, "Every kernel matches its reference.")]
    if fallback := _FALLBACK.search(done.stderr):
        return [CheckResult(name, "FAILED", seconds, fallback[0]), *_table_rows(done.stdout)]
    parts = _table_rows(done.stdout)
    return [
        CheckResult(name, "ok", seconds, "" if parts else "".join(done.stdout.splitlines()[-1:])),
        *parts,
    ]


def _parallel_checks(device: torch.device) -> int:
    """Return how many untimed checks can run side by side."""
    if device.type == "cpu":
        return 1
    by_memory = torch.cuda.mem_get_info(device)[0] // (_GIB_PER_CHECK << 30)
    return max(1, min(by_memory, len(os.sched_getaffinity(0)) // _THREADS_PER_CHECK))


def _deadlines(checks: int, at_once: int, end: float) -> list[float]:
    """Return a deadline for each check, which leaves time for those that wait behind it."""
    return [end - _RESERVED_SECONDS * (later // at_once) for later in reversed(range(checks))]


def run_checks(
    device: torch.device, wanted: Collection[str], folder: Path
) -> Iterator[list[CheckResult]]:
    """Run the wanted checks with `folder` for their files, and yield the rows of each."""
    plan, start = CheckPlan(device.type == "cpu", folder), time.perf_counter()
    built, checked, timed = (start + seconds for seconds in _DEADLINES[device.type])

    def take(check: Check, until: float, threads: int | None = None) -> list[CheckResult]:
        if check.skip_reason:
            return [CheckResult(check.name, "skipped", "", check.skip_reason)]
        return _run(check.name, *check.arguments, until=until, threads=threads)

    if "doctor" in wanted:
        yield take(plan.doctor(), built)
    untimed = [check for key, check in plan.untimed() if key in wanted]
    with ThreadPoolExecutor(room := _parallel_checks(device)) as pool:
        ends = _deadlines(len(untimed), room, checked)
        threads = min(_THREADS_PER_CHECK, torch.get_num_threads())
        yield from pool.map(partial(take, threads=threads), untimed, ends)
    timings = [check for key, check in plan.timed() if key in wanted]
    yield from map(take, timings, _deadlines(len(timings), 1, timed))
