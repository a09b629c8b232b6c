"""A `train.py` that runs only in its turn, so that it can be timed beside a peer. Unix only."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from benchmarks.helpers.peers import ROOT, environment_for


class PausedRun:
    def __init__(
        self,
        run_dir: Path,
        keys: Sequence[str],
        checkout: Path = ROOT,
        cache: Path | None = None,
        python: Sequence[str] = (),
    ) -> None:
        """`python` is for the interpreter, before the script."""
        self._metrics, self._lines = run_dir / "metrics.jsonl", 0
        command = [sys.executable, *python, str(checkout / "train.py"), *keys, f"run_dir={run_dir}"]
        environment = environment_for(checkout, cache)
        self._process = subprocess.Popen(
            command, env=environment, stderr=subprocess.DEVNULL, process_group=0
        )
        self._signal(signal.SIGSTOP)

    @property
    def max_steps(self) -> int:
        """Once it has logged."""
        return yaml.safe_load(self._metrics.with_name("config.yaml").read_bytes())["train"][
            "max_steps"
        ]

    @property
    def has_line(self) -> bool:
        return len(self._read()) > self._lines

    def take_turn(self, most: float = math.inf) -> float:
        """Run until it has a new line, or for `most` seconds. Gives the seconds that it took."""
        start = time.perf_counter()
        self._signal(signal.SIGCONT)
        while not self.has_line and time.perf_counter() - start < most:
            if self._process.poll() is not None and not self.has_line:
                raise SystemExit(f"train.py stopped with exit code {self._process.returncode}.")
            time.sleep(0.01)
        self._signal(signal.SIGSTOP)
        return time.perf_counter() - start

    def next_line(self) -> tuple[dict[str, Any], float]:
        """Run until it logs again. Gives that line, and the seconds that it took."""
        seconds = self.take_turn()
        self._lines += 1
        return json.loads(self._read()[self._lines - 1]), seconds

    def finish(self) -> float:
        """The seconds until it exits."""
        start = time.perf_counter()
        self._signal(signal.SIGCONT)
        if self._process.wait():
            raise SystemExit(f"train.py ended with exit code {self._process.returncode}.")
        return time.perf_counter() - start

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _signal(self, number: int) -> None:
        """To its compilers too."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, number)

    def _read(self) -> list[str]:
        return self._metrics.read_text().split("\n")[:-1] if self._metrics.exists() else []
