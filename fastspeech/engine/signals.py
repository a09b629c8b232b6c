"""Stopping a run cleanly on a signal or a time limit."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Any, Self

from fastspeech.engine.distributed.group import Group

log = logging.getLogger(__name__)

# Windows has no SIGUSR1, and loading a voice imports this module.
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGUSR1")]


class StopRequest:
    """A flag that is true once a signal has come or `max_minutes` have passed.

    As a context manager it catches SIGINT, SIGTERM and SIGUSR1. A second Ctrl-C acts as usual. The
    other signals may repeat: Slurm signals every process, and then torchrun signals its own again.
    """

    def __init__(self, max_minutes: float | None) -> None:
        self.signal: int | None = None
        self._deadline = None if max_minutes is None else time.monotonic() + 60 * max_minutes
        self._handlers: dict[int, Any] = {}
        self._launcher = os.getppid() if "TORCHELASTIC_RUN_ID" in os.environ else None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._handle) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def __bool__(self) -> bool:
        # torchrun dies of a signal that it was not told to pass on, and leaves us running.
        if self.signal is None and self._launcher not in (None, os.getppid()):
            log.warning("torchrun has gone, so this run stops.")
            self.signal = signal.SIGHUP
        late = self._deadline is not None and time.monotonic() >= self._deadline
        return late or self.signal is not None

    def agreed(self, group: Group) -> bool:
        """Return whether any process is asked to stop. All get the same answer and `signal`."""
        asked, number = group.all_max([int(bool(self)), self.signal or 0])
        self.signal = number or self.signal
        return bool(asked)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self.signal = number
        if number == signal.SIGINT:
            previous = self._handlers[number]  # a shell's background job is told to ignore it
            signal.signal(
                number, signal.default_int_handler if previous is signal.SIG_IGN else previous
            )
            # Not through logging, whose stream this may have interrupted.
            with suppress(OSError):
                os.write(2, b"\nSaving after this step. Ctrl-C again exits at once.\n")
