from itertools import count
from pathlib import Path

import pytest

_INSTALL = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tools import simulated_cuda
simulated_cuda.install()
"""


@pytest.fixture
def on_device(start_processes, tmp_path):
    """Start some code in new processes, each with a simulated GPU of its own."""
    numbers = count()

    def start(code, processes=1):
        place = f"os.environ.update(LOCAL_RANK=str(rank), LOCAL_WORLD_SIZE='{processes}')"
        return start_processes(
            place + _INSTALL + code, tmp_path / f"{next(numbers)}.log", processes
        )

    return start
