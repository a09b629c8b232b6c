import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

TOY = Path(__file__).with_name("toy_gan.py")


@pytest.fixture(scope="session")
def toy():
    return SimpleNamespace(path=TOY, **runpy.run_path(str(TOY)))


@pytest.fixture
def logged():
    """Return a function that reads the complete lines of a run's `metrics.jsonl`."""

    def read(run_dir):
        path = run_dir / "metrics.jsonl"
        return [*map(json.loads, path.read_text().split("\n")[:-1])] if path.exists() else []

    return read
