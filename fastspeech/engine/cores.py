"""Fitting a CPU run's threads to the cores that it really gets.

The threads of a parallel region wait for each other at its end. If one has lost its core to another
program, all wait for the system to give it back, and a small model has hundreds of regions a step.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from fastspeech.common.cpus import Usage, usable_cores
from fastspeech.ops.native.threads import choose_threads

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.25
_SHARED = 0.3  # of a core; a thread still pays on one that others use less than this
_LOOKS_BEFORE_NOTICE = 20


class ThreadGovernor:
    """Call it between steps. It gives the kernels a thread for each core that others leave free."""

    def __init__(self, most: int) -> None:
        self.threads, self._most, self._last, self._short_looks = most, most, Usage.now(), 0
        self._free = float(most)
        choose_threads(most)

    def __call__(self) -> None:
        if self._most == 1 or time.monotonic() - self._last.time < _SECONDS_BETWEEN_LOOKS:
            return
        before, self._last = self._last, Usage.now()
        earlier, self._free = self._free, self._last.free_since(before)
        free = max(earlier, self._free)  # a single busy look is a burst, or this process was paused
        self.threads = min(max(int(free + _SHARED), 1), self._most)
        choose_threads(self.threads)
        self._short_looks += self.threads < self._most
        if self._short_looks == _LOOKS_BEFORE_NOTICE and self.threads < self._most:
            log.info(
                f"Other programs are busy, so training has {self.threads} of its {self._most} "
                "threads until they finish. That changes no result."
            )


@contextmanager
def fitted_threads(device: torch.device, short_steps: bool) -> Iterator[Callable[[], None]]:
    """Keep within a container's quota for this block. Call the result between steps.

    With `short_steps`, torch's own operators get one thread. Their results depend on the number
    and the kernels' do not, so the kernels' number can then follow the machine's load.
    """
    if device.type != "cpu":
        yield lambda: None
        return
    outer = torch.get_num_threads()
    most = min(outer, usable_cores())
    if most < outer:
        log.info(f"Using {most} of torch's {outer} threads, to keep within this process's CPUs.")
    own = 1 if short_steps else most
    if own != outer:
        torch.set_num_threads(own)
    try:
        yield ThreadGovernor(most) if short_steps else lambda: None
    finally:
        if short_steps:
            choose_threads(None)
        if own != outer:
            torch.set_num_threads(outer)
