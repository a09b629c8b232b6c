"""The folder of a run: its names, claiming it, and the record of its settings."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from fastspeech.common import files
from fastspeech.common.checkpoint_paths import CHECKPOINTS
from fastspeech.engine.distributed.group import Group
from fastspeech.errors import ConfigError, NewerFormatError, TrainingError

CONFIG_NAME = "config.yaml"
METRICS_NAME = "metrics.jsonl"
TRACE_NAME = "profile.json"
CONFIG_VERSION = 3
_HEADER = "# The settings of a fastspeech run, with every auto value fixed.\n"


def default_run_dir() -> Path:
    """Name a new run for the time, or under Slurm for the job, so that a requeued job resumes."""
    return Path("runs", os.environ.get("SLURM_JOB_ID") or time.strftime("%Y-%m-%d_%H-%M-%S"))


def agree_on_run_dir(group: Group) -> Path:
    """Return one default folder to all processes, though their clocks differ and they restart."""
    restarts = os.getenv("TORCHELASTIC_RESTART_COUNT", "0")
    proposal = f"{restarts} {default_run_dir()}"
    named_at, _, name = group.first_proposal("run_dir", proposal).partition(" ")
    if named_at != "0" and "SLURM_JOB_ID" not in os.environ:
        raise ConfigError("torchrun has restarted this run. Give run_dir=, so that it can resume.")
    return Path(name)


@contextmanager
def claim(run_dir: Path) -> Iterator[None]:
    """Lock the folder against other jobs, and remove what a killed job left half written."""
    if not files.is_writable(run_dir):
        raise TrainingError(
            f"Cannot write to {run_dir}. Free some space, or set run_dir to a writable folder."
        )
    lock = FileLock(run_dir / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TrainingError(
            f"Another job is training in {run_dir}. Stop it, or choose another run_dir."
        ) from None
    try:
        for folder in (run_dir, run_dir / CHECKPOINTS):
            files.remove_partial_files(folder)
        yield
    finally:
        lock.release()


def would_be_lost(path: Path) -> TrainingError:
    return TrainingError(f"{path} is not a run's, and would be lost. Choose another run_dir.")


def write_config(run_dir: Path, settings: Mapping[str, Any]) -> None:
    record = {"version": CONFIG_VERSION, **settings}
    text = yaml.safe_dump(record, sort_keys=False, allow_unicode=True)
    with files.replacing(run_dir / CONFIG_NAME) as partial:
        partial.write_text(_HEADER + text, encoding="utf-8")


def read_config(run_dir: Path) -> dict[str, Any] | None:
    """Return what `write_config` wrote, with its `version`. Another program's file is an error."""
    if not (path := run_dir / CONFIG_NAME).exists():
        return None
    content = path.read_bytes()
    try:
        record = yaml.safe_load(content)
        version = int(record["version"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        version = None
    if _HEADER.strip().encode() not in content[: 2 * len(_HEADER)]:
        raise would_be_lost(path)
    if version is None:
        raise TrainingError(f"{path} is damaged. Correct it, or remove it to use the checkpoint's.")
    if version > CONFIG_VERSION:
        raise NewerFormatError(f"A later release wrote {path}. Upgrade fastspeech.")
    return record
