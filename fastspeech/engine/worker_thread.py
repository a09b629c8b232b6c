"""Background threads that do not slow the training loop."""

import ctypes
import queue
import threading
from collections.abc import Callable
from typing import Self

import torch

_NAME = "fastspeech-worker"


def limit_to_one_core() -> None:
    """Limit the calling thread's torch operators to one core. Other threads are unaffected.

    Call it first in any background thread that uses torch, which would otherwise start an OpenMP
    team of its own. With more threads than cores, libgomp's threads then sleep between parallel
    regions, and a small model trains 40% slower from then on.
    """
    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo ours
    library = ctypes.CDLL(torch._C.__file__)  # and so the OpenMP and MKL that torch itself has
    for name in ("omp_set_num_threads", "MKL_Set_Num_Threads_Local"):
        if hasattr(library, name):
            getattr(library, name)(1)


def is_writing() -> bool:
    """Return whether a worker thread is still running, as it may be after a second Ctrl-C."""
    return any(thread.name == _NAME for thread in threading.enumerate())


class WorkerThread:
    """A thread that runs jobs in order. After one raises, it keeps `failure` and skips the rest.

    Leaving its block waits for every job, except on `KeyboardInterrupt`. A thread pool would not
    do: Python waits for a pool's threads at exit, whatever the cause.
    """

    def __init__(self) -> None:
        self.failure: Exception | None = None
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._work, name=_NAME, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._jobs.put(None)
        if kind is not KeyboardInterrupt:
            self._thread.join()

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def wait(self) -> None:
        """Wait until every submitted job has been run or skipped."""
        self._jobs.join()

    def _work(self) -> None:
        limit_to_one_core()
        while job := self._jobs.get():
            try:
                if not self.failure:
                    job()
            except Exception as error:
                self.failure = error
            del job  # it may hold a checkpoint
            self._jobs.task_done()
