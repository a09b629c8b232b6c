"""Timing several contenders fairly on a machine whose speed wanders."""

import time
from collections.abc import Callable, Mapping

import torch

_CPU = torch.device("cpu")


def seconds_a_call(run: Callable[[], object], calls: int = 1, device: torch.device = _CPU) -> float:
    wait = getattr(torch, device.type).synchronize
    wait(device)
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait(device)
    return (time.perf_counter() - start) / calls


def in_turns(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Each one's figure in each round. They take turns, so that a slow spell slows all alike."""
    figures: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            figures[name].append(measure())
    return figures


def ratios(above: list[float], below: list[float]) -> list[float]:
    """Round by round."""
    return [a / b for a, b in zip(above, below, strict=True)]
