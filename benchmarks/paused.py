"""A `train.py` that runs only in its turn, so that it can be timed beside a peer. Unix only."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from peers import ROOT


def environment_for(checkout: Path, cache: Path | None = None) -> dict[str, str]:
    own = {"FASTSPEECH_CACHE": str(cache)} if cache else {}
    return {**os.environ, "PYTHONPATH": str(checkout), **own}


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
        self._process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        self._process.send_signal(signal.SIGSTOP)

    @property
    def max_steps(self) -> int:
        """Once it has logged."""
        return yaml.safe_load(self._metrics.with_name("config.yaml").read_bytes())["train"][
            "max_steps"
        ]

    def next_line(self) -> tuple[dict[str, Any], float]:
        """Run until it logs again. Gives that line, and the seconds that it took."""
        start = time.perf_counter()
        self._process.send_signal(signal.SIGCONT)
        while len(lines := self._read()) <= self._lines:
            if self._process.poll() is not None and len(self._read()) <= self._lines:
                raise SystemExit(f"train.py stopped with exit code {self._process.returncode}.")
            time.sleep(0.01)
        self._process.send_signal(signal.SIGSTOP)
        self._lines += 1
        return json.loads(lines[self._lines - 1]), time.perf_counter() - start

    def finish(self) -> float:
        """The seconds until it exits."""
        start = time.perf_counter()
        self._process.send_signal(signal.SIGCONT)
        if self._process.wait():
            raise SystemExit(f"train.py ended with exit code {self._process.returncode}.")
        return time.perf_counter() - start

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _read(self) -> list[str]:
        return self._metrics.read_text().split("\n")[:-1] if self._metrics.exists() else []
