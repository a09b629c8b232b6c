"""Many parts of a long recording, from one pass through it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from fastspeech.audio import decoding


def excerpts(
    path: Path, rate: int, spans: Sequence[tuple[float, float]]
) -> Iterator[tuple[int, Iterator[np.ndarray]]]:
    """Each span's number, and its blocks of samples. Spans are seconds, in order and apart."""
    for number, own in groupby(_labelled(path, rate, spans), itemgetter(0)):
        yield number, map(itemgetter(1), own)


def _labelled(
    path: Path, rate: int, spans: Sequence[tuple[float, float]]
) -> Iterator[tuple[int, np.ndarray]]:
    edges, passed = np.rint(np.reshape(spans, (-1, 2)) * rate).astype(np.int64), 0
    for block in decoding.blocks(path, rate) if spans else ():
        first = int(np.searchsorted(edges[:, 1], passed, side="right"))
        for number in range(first, np.searchsorted(edges[:, 0], passed + len(block))):
            start, end = edges[number] - passed
            yield number, block[max(start, 0) : end]
        passed += len(block)
