"""An earlier commit, to measure beside the working tree."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def check_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    folder.mkdir()
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    return folder


def environment_for(checkout: Path, cache: Path | None = None) -> dict[str, str]:
    own = {"FASTSPEECH_CACHE": str(cache)} if cache else {}
    return {**os.environ, "PYTHONPATH": str(checkout), **own}
