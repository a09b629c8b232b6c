"""Child processes whose time and memory are measured. Unix only."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024  # the unit of `ru_maxrss`

# Linux hands a process's peak memory on to its children, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(code)
"""


class Usage(NamedTuple):
    """The resources that one process used."""

    seconds: float
    cpu_seconds: float
    peak_bytes: float


def run_python(*arguments: str | Path, variables: Mapping[str, str] | None = None) -> Usage:
    """Run Python, as `run_command` does."""
    return run_command(sys.executable, *map(str, arguments), variables=variables)


def run_command(*command: str, variables: Mapping[str, str] | None = None, code: int = 0) -> Usage:
    """Run a command quietly and return its usage. For another exit `code`, show why and exit."""
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command],
        env={**os.environ, **(variables or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode != code:
        sys.exit(f"{done.stderr}\nThis failed: {' '.join(command)}")
    seconds, cpu_seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, cpu_seconds, peak * MAXRSS_BYTES)


def run_fastspeech(*arguments: str, variables: Mapping[str, str] | None = None) -> Usage:
    """Run one of the package's commands, as `run_python` does."""
    return run_python("-m", "fastspeech", *arguments, variables=variables)


def read_metrics(run_dir: Path) -> list[dict[str, Any]]:
    """Return the complete lines of a run's metrics.jsonl so far."""
    path = run_dir / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


class PausedRun:
    """A training process that runs only within `next_line`, so that several can take turns."""

    def __init__(self, process: subprocess.Popen[bytes], run_dir: Path) -> None:
        self._process = process
        self._run_dir = run_dir
        self._lines_read = 0
        self.send(signal.SIGSTOP)

    def next_line(self) -> tuple[dict[str, Any], float]:
        """Train until the next line of metrics. Return that line and the seconds that it took."""
        start = time.perf_counter()
        self.send(signal.SIGCONT)
        while True:
            ended = self._process.poll() is not None
            if unread := read_metrics(self._run_dir)[self._lines_read :]:
                break
            if ended:
                sys.exit(f"train.py stopped with exit code {self._process.returncode}.")
            time.sleep(0.01)
        self.send(signal.SIGSTOP)
        self._lines_read += 1
        return unread[0], time.perf_counter() - start

    def send(self, number: signal.Signals) -> None:
        """Send a signal to the process, and to any compilers that it has started."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, number)


@contextmanager
def paused_run(run_dir: Path, keys: Sequence[str], prelude: str = "") -> Iterator[PausedRun]:
    """Start training with these keys, paused, and kill the process at the end of the block.

    `prelude` is Python code that the process runs first.
    """
    code = f"{prelude}\nimport runpy\nrunpy.run_module('fastspeech', run_name='__main__')"
    command = [sys.executable, "-c", code, "train", *keys, f"run_dir={run_dir}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as process:
        run = PausedRun(process, run_dir)
        try:
            yield run
        finally:
            run.send(signal.SIGKILL)
