"""The number of threads that the CPU's kernels use, on which no result depends."""

import torch

from fastspeech.ops.native.library import run


def choose_threads(count: int | None) -> None:
    """Set the thread count of kernels that this thread starts. `None` follows torch's count."""
    run(torch.device("cpu"), "choose_threads", [count or 0])
