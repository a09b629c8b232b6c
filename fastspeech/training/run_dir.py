"""The folder of a run: claiming it, and recording the settings in it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from fastspeech import files
from fastspeech.config import TrainConfig
from fastspeech.errors import ConfigError, TrainingError
from fastspeech.training.group import Group
from fastspeech.training.logs import METRICS_NAME
from fastspeech.training.recipe import Recipe
from fastspeech.voice import CHECKPOINTS

_CONFIG = "config.yaml"
_HEADER = "# The settings of a fastspeech run, with every auto value fixed.\n"


def default_run_dir() -> Path:
    """Under Slurm it is named for the job, so that a requeued job resumes."""
    return Path("runs", os.environ.get("SLURM_JOB_ID") or time.strftime("%Y-%m-%d_%H-%M-%S"))


def agree_on_run_dir(group: Group) -> Path:
    """The default, though the processes' clocks differ and torchrun restarts them."""
    restarts = os.getenv("TORCHELASTIC_RESTART_COUNT", "0")
    named_at, _, name = group.first_named("run_dir", f"{restarts} {default_run_dir()}").partition(
        " "
    )
    if named_at != "0" and "SLURM_JOB_ID" not in os.environ:
        raise ConfigError("torchrun has restarted this run. Give run_dir=, so that it can resume.")
    return Path(name)


@contextmanager
def claim(run_dir: Path) -> Iterator[None]:
    if not files.is_writable(run_dir):
        raise TrainingError(
            f"Cannot write to {run_dir}. Free some space, or set run_dir to a writable folder."
        )
    config = run_dir / _CONFIG
    if config.exists() and not config.read_bytes().startswith(_HEADER.encode()):
        raise TrainingError(f"{config} is not a run's, and would be lost. Choose another run_dir.")
    metrics = run_dir / METRICS_NAME
    if metrics.exists() and not (config.exists() or (run_dir / CHECKPOINTS).exists()):
        raise TrainingError(f"{metrics} is not a run's, and would be lost. Choose another run_dir.")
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


def _plain(section: Any) -> dict[str, Any]:
    return {k: str(v) if isinstance(v, Path) else v for k, v in asdict(section).items()}


def write_config(
    run_dir: Path, config: TrainConfig, recipe: Recipe, device: torch.device, kernels: str
) -> None:
    schedule = asdict(recipe)
    settings = {
        "version": 1,
        "data": _plain(config.data),
        **{key: schedule.pop(key) for key in ("model", "precision", "seed", "processes")},
        "train": {**_plain(config.train), **schedule},
        "kernels": kernels,
        "device": str(device),
        "run_dir": str(run_dir),
        "init_from": config.init_from and str(config.init_from),
    }
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    with files.replacing(run_dir / _CONFIG) as partial:
        partial.write_text(_HEADER + text, encoding="utf-8")
