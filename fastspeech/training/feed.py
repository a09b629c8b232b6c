"""A run's batches in their order, made ahead of need for a GPU."""

import itertools
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastspeech.model import Batch
from fastspeech.ops.tracing import named_range
from fastspeech.training.batches import Cursor, FixedBudget
from fastspeech.training.dataset import Dataset
from fastspeech.training.recipe import Recipe
from fastspeech.training.shuffling import shuffled

_AHEAD = 4


class Delivery(NamedTuple):
    clips: list[int]
    batch: Batch
    cursor: Cursor  # after this batch's step
    waited: float = 0.0  # seconds
    seed: int = 0  # of its dropout
    plan: Sequence[list[int]] = ()  # the clips of every batch of that step, on every process


class Feed:
    """All processes follow one stream of batches. A step takes the next few, and shares them out.

    A batch and its dropout depend only on its place in the stream, not on which process has it.
    """

    def __init__(
        self, data: Dataset, recipe: Recipe, device: torch.device, fixed: bool, rank: int = 0
    ) -> None:
        self._data, self._recipe, self._device = data, recipe, device
        self._ours = slice(rank * recipe.accumulate, (rank + 1) * recipe.accumulate)
        self._fixed = None
        if fixed:
            self._fixed = FixedBudget.of(data.lengths, data.phone_counts, recipe.batch_frames)

    def after(self, cursor: Cursor) -> Generator[Delivery, None, None]:
        """Without end. A CPU has no core to spare, so there each batch is made when it is due."""
        made = self._make(replace(cursor))
        for_gpu = self._device.type == "cuda"
        source = prefetched(made, self._device) if for_gpu else made
        while True:
            start = time.perf_counter()
            with named_range("data", self._device):
                delivery = next(source)
            yield delivery._replace(waited=time.perf_counter() - start)

    def samples(self, cursor: Cursor, count: int) -> list[Batch]:
        return [delivery.batch for delivery in islice(self._make(replace(cursor)), count)]

    def _make(self, cursor: Cursor) -> Iterator[Delivery]:
        data, recipe, fixed = self._data, self._recipe, self._fixed
        stream = cursor.advance(data.lengths, recipe.batch_frames, recipe.seed, fixed)
        for step in itertools.count(cursor.step + 1):
            plan, places = [], []
            for clips in islice(stream, recipe.batches):
                plan.append(clips)
                places.append([recipe.seed, cursor.epoch, cursor.batch])
            after = replace(cursor, step=step)
            counts = data.counts(list(chain(*plan))) if len(plan) > 1 else None
            for clips, place in zip(plan[self._ours], places[self._ours], strict=True):
                random = np.random.default_rng(place)
                examples = [
                    shuffled(example, random) if random.random() < recipe.shuffle_words else example
                    for example in map(data.example, clips)
                ]
                batch = replace(Batch.of(examples, fixed.shape if fixed else None), counts=counts)
                yield Delivery(clips, batch, after, seed=int(random.integers(2**32)), plan=plan)


def prefetched(deliveries: Iterator[Delivery], device: torch.device) -> Iterator[Delivery]:
    """Made by a thread, in pinned memory, from which a GPU copies without holding up the host."""
    index = torch.cuda.current_device() if device.index is None else device.index

    def make() -> Delivery:
        delivery = next(deliveries)
        with torch.cuda.device(index):  # or pinning would start up GPU 0 too
            return delivery._replace(batch=delivery.batch.map(Tensor.pin_memory))

    with ThreadPoolExecutor(1, "prefetch") as thread:
        ahead = deque(thread.submit(make) for _ in range(_AHEAD))
        while True:
            ahead.append(thread.submit(make))
            yield ahead.popleft().result()
