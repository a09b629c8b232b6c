"""Matching a CPU run's thread count to the cores that are really available.

The threads of a parallel region wait for each other at its end. If one has lost its core to another
program, all wait until it runs again, and a small model has hundreds of regions in a step.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from fastspeech.common.cpus import Usage, usable_cores
from fastspeech.ops.native.threads import choose_threads

log = logging.getLogger(__name__)

_SAMPLE_SECONDS = 0.25
_SHARING_TOLERANCE = 0.3  # a core counts as free while others use less than this share of it
_SAMPLES_BEFORE_NOTICE = 20


class ThreadGovernor:
    """A callable, run between steps, that gives the native kernels one thread per free core."""

    def __init__(self, max_threads: int) -> None:
        self.threads = self._max_threads = max_threads
        self._usage = Usage.now()
        self._free = float(max_threads)  # cores, at the last sample
        self._reduced_samples = 0
        choose_threads(max_threads)

    def __call__(self) -> None:
        if self._max_threads == 1 or time.monotonic() - self._usage.time < _SAMPLE_SECONDS:
            return
        before, self._usage = self._usage, Usage.now()
        earlier, self._free = self._free, self._usage.free_since(before)
        free = max(earlier, self._free)  # one busy sample may be a burst, or our own pause
        self.threads = min(max(int(free + _SHARING_TOLERANCE), 1), self._max_threads)
        choose_threads(self.threads)
        if self.threads == self._max_threads:
            return
        self._reduced_samples += 1
        if self._reduced_samples == _SAMPLES_BEFORE_NOTICE:
            log.info(
                f"Other programs are busy, so training has {self.threads} of its "
                f"{self._max_threads} threads until they finish. That changes no result."
            )


@contextmanager
def cpu_thread_limit(device: torch.device, short_steps: bool) -> Iterator[Callable[[], None]]:
    """Limit CPU threads to the container's quota, and yield a function to call between steps.

    With `short_steps`, torch's own operators get one thread, because their results depend on the
    count. The native kernels' results do not, so their count follows the machine's load.
    """
    if device.type != "cpu":
        yield lambda: None
        return
    original = torch.get_num_threads()
    max_threads = min(original, usable_cores())
    if max_threads < original:
        log.info(
            f"Using {max_threads} of torch's {original} threads, "
            "to keep within this process's CPUs."
        )
    torch_threads = 1 if short_steps else max_threads
    if torch_threads != original:
        torch.set_num_threads(torch_threads)
    try:
        yield ThreadGovernor(max_threads) if short_steps else lambda: None
    finally:
        if short_steps:
            choose_threads(None)
        if torch_threads != original:
            torch.set_num_threads(original)
