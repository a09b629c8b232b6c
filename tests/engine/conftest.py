import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

TOY = Path(__file__).with_name("toy_gan.py")


@pytest.fixture(scope="session")
def toy():
    return SimpleNamespace(path=TOY, **runpy.run_path(str(TOY)))
