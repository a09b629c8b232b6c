"""Where a run keeps its checkpoints. Speaking needs this too, so it is apart from the engine."""

import re
from pathlib import Path

CHECKPOINTS = "checkpoints"
BEST_NAME = "best.safetensors"


def checkpoint_path(run_dir: Path, step: int) -> Path:
    return run_dir / CHECKPOINTS / f"step-{step:08d}.safetensors"


def list_checkpoints(run_dir: Path) -> list[Path]:
    """Return the run's numbered checkpoints, oldest first."""
    folder = run_dir / CHECKPOINTS
    paths = folder.iterdir() if folder.is_dir() else ()  # `glob` would hide a lack of permission
    return sorted(path for path in paths if re.fullmatch(r"step-\d{8}\.safetensors", path.name))
