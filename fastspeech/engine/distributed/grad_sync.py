"""Summing gradients over the processes while the backward pass is still working out the rest.

The all-reduces stay outside a CUDA graph and wait on events within it. So half gradients are never
summed in half, the order of the sum is the same after a resume, and one process can fall back from
its graph alone. Under torch.compile, `compiling.py` cuts the graph between the buckets.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastspeech.engine.distributed.group import Group
from fastspeech.utils.flat_buffers import FlatBuffers

BUCKET_BYTES = 24 << 20


class _Bucket(NamedTuple):
    parameters: slice  # of `FlatBuffers.parameters`
    elements: slice  # of `FlatBuffers.gradients`


def _buckets(starts: Sequence[int]) -> list[_Bucket]:
    """From the end of the buffer, since a backward pass reaches the last parameters first."""
    buckets, end = [], len(starts) - 1
    for first in reversed(range(end)):
        if first == 0 or 4 * (starts[end] - starts[first]) >= BUCKET_BYTES:
            buckets.append(_Bucket(slice(first, end), slice(starts[first], starts[end])))
            end = first
    return buckets


class GradSync:
    """Buckets always go in one order, so each process may run its step in a form of its own."""

    def __init__(self, flat: FlatBuffers, group: Group) -> None:
        self._flat, self._group, self._buckets = flat, group, _buckets(flat.starts)
        self._on_ready: Callable[[int], None] | None = None
        self._missing: list[int] = []  # how many gradients each bucket still waits for
        self._ready = 0  # how many buckets are complete
        for number, bucket in enumerate(self._buckets):
            for parameter in flat.parameters[bucket.parameters]:
                parameter.register_post_accumulate_grad_hook(partial(self._on_gradient, number))

    def bucket_indices(self) -> dict[Tensor, int]:
        """Return each parameter's bucket. Bucket 0 is sent first."""
        return {
            parameter: number
            for number, bucket in enumerate(self._buckets)
            for parameter in self._flat.parameters[bucket.parameters]
        }

    @contextmanager
    def overlapped(self, accumulated: bool, bucket_events: Sequence[Any] = ()) -> Iterator[None]:
        """Round a step's last backward pass. `accumulated` adds the gradients from before it.

        A replayed graph runs no hook, so there the `marks` from `marking` say when to send.
        """
        gradients, waits = self._flat.gradients, []
        earlier = gradients.clone() if accumulated else None

        def send(number: int) -> None:
            elements = self._buckets[number].elements
            if earlier is not None:
                gradients[elements].add_(earlier[elements])
            waits.append(self._group.start_all_reduce(gradients[elements]))

        with self._notifying(send):
            yield
        for number in range(len(waits), len(self._buckets)):
            has_event = number < len(bucket_events)
            with self._stream_after(bucket_events[number]) if has_event else nullcontext():
                send(number)
        for wait in waits:
            wait()

    @contextmanager
    def recording_events(self, bucket_events: list[Any]) -> Iterator[None]:
        """Round a pass that a CUDA graph records: fill `marks` with an event for each bucket."""

        def record(number: int) -> None:
            if number == len(bucket_events):
                bucket_events.append(torch.cuda.Event(external=True))
            bucket_events[number].record()

        with self._notifying(record):
            yield

    @staticmethod
    def can_overlap_with_graph() -> bool:
        return "external" in inspect.signature(torch.cuda.Event.__new__).parameters

    @contextmanager
    def _notifying(self, on_ready: Callable[[int], None]) -> Iterator[None]:
        self._missing = [len(self._flat.parameters[bucket.parameters]) for bucket in self._buckets]
        self._on_ready, self._ready = on_ready, 0
        try:
            yield
        finally:
            self._on_ready = None

    def _on_gradient(self, number: int, _: Tensor) -> None:
        if self._on_ready is None:
            return
        self._missing[number] -= 1
        while self._ready < len(self._buckets) and not self._missing[self._ready]:
            self._flat.collect_gradients(self._buckets[self._ready].parameters)
            self._on_ready(self._ready)
            self._ready += 1

    @cached_property
    def _stream(self) -> Any:
        return torch.cuda.Stream()

    def _stream_after(self, event: Any) -> Any:
        """Work within this waits for that point of the graph, and not for its end."""
        self._stream.wait_event(event)
        return torch.cuda.stream(self._stream)
