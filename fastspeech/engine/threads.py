"""Threads that work beside the training loop without slowing it."""

import ctypes
import queue
import threading
from collections.abc import Callable
from typing import Self

import torch

_NAME = "fastspeech-worker"


def limit_to_one_core() -> None:
    """Call first in any helper thread that uses torch. It changes no other thread.

    Such a thread would start an OpenMP team of its own. With more threads than cores, libgomp's
    then sleep between parallel regions, and a small model trains 40% slower for good.
    """
    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo ours
    library = ctypes.CDLL(torch._C.__file__)  # and so the OpenMP and MKL that torch itself has
    for name in ("omp_set_num_threads", "MKL_Set_Num_Threads_Local"):
        if hasattr(library, name):
            getattr(library, name)(1)


def is_writing() -> bool:
    """Whether a run that Ctrl-C cut short has left a worker at work."""
    return any(thread.name == _NAME for thread in threading.enumerate())


class WorkerThread:
    """Does jobs in their order, and none after one fails.

    Leaving the block waits for them all, unless Ctrl-C is the cause. A thread pool would not do:
    Python waits for its threads at exit, whatever the cause.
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
