"""A thread that writes a run's files in order, while training goes on."""

import queue
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from fastspeech.errors import TrainingError

_THREAD_NAME = "fastspeech-writer"


def is_writing() -> bool:
    """Whether a run that Ctrl-C cut short has left its writer at work."""
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


class Writer:
    """Leaving the block waits for all the jobs, unless Ctrl-C is the cause.

    A thread pool would not do: Python waits for its threads at exit, whatever the cause.
    """

    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._work, name=_THREAD_NAME, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._jobs.put(None)
        if kind is not KeyboardInterrupt:
            self._thread.join()
        if kind is None:
            self.check()

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def wait(self) -> None:
        self._jobs.join()
        self.check()

    def check(self) -> None:
        """Raise what a job raised. To go on would be to train with nothing saved."""
        if isinstance(self._failure, OSError):
            raise TrainingError(
                f"Cannot write to {self._run_dir}: {self._failure.strerror or self._failure}.\n"
                "The last whole checkpoint is kept. Free some space, or put the disk right."
            ) from self._failure
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                if not self._failure:  # or a checkpoint could follow a gap in the logs
                    job()
            except Exception as error:
                self._failure = error
            del job  # it may hold a checkpoint
            self._jobs.task_done()
