"""Counting the CPU cores that this process may use, and how busy they are."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_COUNTING_CORES = 6  # items; the import that counts them takes as long as a few sentences


def usable_cores() -> int:
    """Return the number of cores within this process's affinity and its container's quota."""
    import joblib

    return joblib.cpu_count()


@contextmanager
def all_cores() -> Iterator[Executor]:
    """Yield a pool with a thread for each core, while BLAS is limited to one thread.

    Threads are enough: decoding, FFTs, matrix products and Viterbi all release the GIL.
    """
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(usable_cores()) as pool:
        yield pool


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], cores: int = 0
) -> Iterator[Result]:
    """Yield the results in order, working a few items ahead on each of these cores, or of all.

    The items are read on the caller's thread, and if they are few, they are worked on there too.
    """
    items = iter(items)
    least = 2 if cores else _WORTH_COUNTING_CORES
    if len(first := list(islice(items, least))) < least or (cores := cores or usable_cores()) == 1:
        yield from map(function, chain(first, items))
        return
    pool, pending = ThreadPoolExecutor(cores), deque[Future[Result]]()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class Usage(NamedTuple):
    """Running totals of CPU time, in seconds, over the cores that this process may run on."""

    time: float
    own: float
    busy: float  # all work on those cores, this process's included
    cores: int

    @classmethod
    def now(cls) -> "Usage":
        import psutil

        cores = psutil.cpu_times(percpu=True)
        if hasattr(os, "sched_getaffinity"):  # some containers number only their own cores
            cores = [core for n, core in enumerate(cores) if n in os.sched_getaffinity(0)] or cores
        busy = sum(core.user + core.system + getattr(core, "nice", 0) for core in cores)
        return cls(time.monotonic(), time.process_time(), busy, len(cores))

    def free_since(self, before: "Usage") -> float:
        """Return the mean number of cores that other programs have left free since `before`."""
        others = (self.busy - before.busy) - (self.own - before.own)
        return self.cores - max(others, 0) / (self.time - before.time)
