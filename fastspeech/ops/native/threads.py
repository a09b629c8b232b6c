"""How many threads the CPU's kernels use. Their results do not depend on it."""

import torch

from fastspeech.ops.native.library import run


def choose_threads(count: int | None) -> None:
    """For the kernels that this thread starts from now on. `None` is as many as torch has."""
    run(torch.device("cpu"), "choose_threads", [count or 0])
