"""The data loader: a run's batches in order, sharded over processes and prefetched for a GPU."""

import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastspeech.engine.task import Batch, Items, Task, Tensors
from fastspeech.engine.worker_thread import limit_to_one_core
from fastspeech.ops.record import map_tensors
from fastspeech.ops.tracing import named_range

_PREFETCH_STEPS = 4


class Cursor(NamedTuple):
    """A position in the run: the steps taken, and the epoch and index of the next batch."""

    step: int = 0
    epoch: int = 0
    batch: int = 0


class Step(NamedTuple):
    """The data of one training step, between the cursors `start` and `end`."""

    start: Cursor
    end: Cursor
    plan: list[Items]  # the batches of every process, rank 0's first
    batches: list[Batch]  # this process's share of the plan
    seeds: list[int]  # torch's seed for each of `batches`
    waited: float = 0.0  # seconds spent waiting for the batches

    @property
    def number(self) -> int:
        """The step's number, counting from 1."""
        return self.end.step


class Loader:
    """A resumable stream of batches, from which each step takes `accumulate` for each process.

    A batch and its random numbers depend only on its place in the stream, and not on which
    process has it. So the cursor is all that resuming needs.
    """

    def __init__(
        self, task: Task, seed: int, accumulate: int = 1, rank: int = 0, processes: int = 1
    ) -> None:
        self.cursor = Cursor()
        self._task, self._seed = task, seed
        self._batches_per_step = accumulate * processes
        self._shard = slice(rank * accumulate, (rank + 1) * accumulate)

    def steps(self, device: torch.device) -> Generator[Step, None, None]:
        """Yield steps from the cursor on, without end, and advance the cursor.

        Only a GPU run prefetches, since a CPU run has no core to spare.
        """
        made = self._build_steps(self.cursor, self._shard)
        with closing(prefetched(made, device) if device.type == "cuda" else made) as source:
            while True:
                start = time.perf_counter()
                with named_range("data", device):
                    step = next(source)
                self.cursor = step.end
                yield step._replace(waited=time.perf_counter() - start)

    def peek(self, steps: int) -> list[Batch]:
        """Return this process's first batch of each of the next steps, and leave the cursor."""
        first = slice(self._shard.start, self._shard.start + 1)
        return [step.batches[0] for step in islice(self._build_steps(self.cursor, first), steps)]

    def replay(self, start: Cursor) -> list[Batch]:
        """Rebuild every process's batches of the step that began at `start`."""
        return next(self._build_steps(start, slice(None))).batches

    def state_dict(self) -> Tensors:
        return {name: torch.tensor(value) for name, value in self.cursor._asdict().items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.cursor = Cursor(*(int(state[name]) for name in Cursor._fields))

    def _build_steps(self, start: Cursor, shard: slice) -> Generator[Step, None, None]:
        stream = self._stream(start)
        while True:
            taken = list(islice(stream, self._batches_per_step))
            plan, batches, seeds = [items for items, _ in taken], [], []
            for items, place in taken[shard]:
                random = np.random.default_rng([self._seed, *place])
                batches.append(self._task.batch(items, random, plan))
                seeds.append(int(random.integers(2**32)))
            end = Cursor(start.step + 1, *taken[-1][1])
            yield Step(start, end, plan, batches, seeds)
            start = end

    def _stream(self, start: Cursor) -> Iterator[tuple[Items, tuple[int, int]]]:
        """Yield each batch's items, with its epoch and its number in that epoch, from 1."""
        for epoch in count(start.epoch):
            if not len(plan := self._task.plan(epoch)):
                raise ValueError(f"The task has no batches in epoch {epoch}.")
            for index in range(start.batch if epoch == start.epoch else 0, len(plan)):
                yield plan[index], (epoch, index + 1)


def prefetched(steps: Iterator[Step], device: torch.device) -> Generator[Step, None, None]:
    """Yield `steps`, built ahead by a thread in pinned memory for asynchronous copies to a GPU."""
    index = torch.cuda.current_device() if device.index is None else device.index

    def make() -> Step:
        step = next(steps)
        with torch.cuda.device(index):  # or pinning would start up GPU 0 too
            return step._replace(batches=map_tensors(Tensor.pin_memory, step.batches))

    with ThreadPoolExecutor(1, "prefetch", limit_to_one_core) as thread:
        ahead = deque(thread.submit(make) for _ in range(_PREFETCH_STEPS))
        while True:
            ahead.append(thread.submit(make))
            yield ahead.popleft().result()
