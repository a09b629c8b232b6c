"""Fair timing of several contenders on a machine whose speed drifts."""

import time
from collections.abc import Callable, Mapping

import torch

_CPU = torch.device("cpu")


def seconds_per_call(
    run: Callable[[], object], calls: int = 1, device: torch.device = _CPU
) -> float:
    """Return the mean time of a call, including the wait for the device to finish."""
    wait = getattr(torch, device.type).synchronize
    wait(device)
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait(device)
    return (time.perf_counter() - start) / calls


def interleave(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Return each measure's figures. They take turns, so a slow spell slows all of them alike."""
    figures: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            figures[name].append(measure())
    return figures


def ratios(above: list[float], below: list[float]) -> list[float]:
    """Divide two lists of figures, round by round."""
    return [a / b for a, b in zip(above, below, strict=True)]
