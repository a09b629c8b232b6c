"""The bars and ticks of a histogram, which the page draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_BARS = 36
_TICK_STEPS = 5  # the most that the values span


@dataclass(frozen=True)
class Bar:
    low: float
    high: float
    count: int


@dataclass(frozen=True)
class Histogram:
    """The distribution of one measure over a corpus's clips."""

    title: str
    unit: str
    least: float
    median: float
    most: float
    bars: list[Bar]  # of equal width, from the first tick to the last
    ticks: list[float]

    @classmethod
    def of(cls, title: str, unit: str, values: Sequence[float]) -> "Histogram":
        """Count `values` in bars of equal width, along an axis with round ticks."""
        least, median, most = np.percentile(values, [0, 50, 100]).tolist()
        slack = max(0.0, 1 - (most - least)) / 2  # equal values still need an axis
        ticks = _round_ticks(least - slack, most + slack)
        steps = len(ticks) - 1
        edges = np.linspace(ticks[0], ticks[-1], steps * (_BARS // steps) + 1)
        counts = np.histogram(np.clip(values, ticks[0], ticks[-1]), edges)[0]
        bars = list(map(Bar, edges[:-1].tolist(), edges[1:].tolist(), counts.tolist()))
        return cls(title, unit, least, median, most, bars, ticks.round(6).tolist())


def _round_ticks(low: float, high: float) -> np.ndarray:
    """Return ticks that cover `low` to `high`, a step of 1, 2 or 5 times a power of ten apart."""
    least_step = round((high - low) / _TICK_STEPS, 9)
    unit = 10.0 ** math.floor(math.log10(least_step))
    step = unit * next((factor for factor in (1, 2, 5) if unit * factor >= least_step), 10)
    return step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
