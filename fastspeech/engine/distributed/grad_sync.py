"""Gradient synchronisation: bucketed all-reduces that overlap the backward pass.

The all-reduces stay outside a CUDA graph and wait on events within it. So half gradients are never
summed in half, the order of the sum is the same after a resume, and one process can fall back from
its graph alone. Under torch.compile, `torch_compile.py` splits the graph between the buckets.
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
    """Group the parameters at offsets `starts` into buckets, last first, as backward meets them."""
    buckets, end = [], len(starts) - 1
    for first in reversed(range(end)):
        if first == 0 or 4 * (starts[end] - starts[first]) >= BUCKET_BYTES:
            buckets.append(_Bucket(slice(first, end), slice(starts[first], starts[end])))
            end = first
    return buckets


class GradSync:
    """The all-reduce of one optimizer's flat gradients, bucket by bucket.

    Buckets are always sent in the same order, so each process may choose for itself between an
    eager, a compiled and a graphed step.
    """

    def __init__(self, flat: FlatBuffers, group: Group) -> None:
        self._flat, self._group, self._buckets = flat, group, _buckets(flat.starts)
        self._on_ready: Callable[[int], None] | None = None
        self._missing: list[int] = []  # how many gradients each bucket still waits for
        self._ready = 0  # how many buckets are complete
        for number, bucket in enumerate(self._buckets):
            for parameter in flat.parameters[bucket.parameters]:
                parameter.register_post_accumulate_grad_hook(partial(self._on_gradient, number))

    def bucket_indices(self) -> dict[Tensor, int]:
        """Return the index of each parameter's bucket. Bucket 0 is sent first."""
        return {
            parameter: number
            for number, bucket in enumerate(self._buckets)
            for parameter in self._flat.parameters[bucket.parameters]
        }

    @contextmanager
    def overlapped(self, accumulated: bool, bucket_events: Sequence[Any] = ()) -> Iterator[None]:
        """Sum the gradients over the processes while the block runs a step's last backward pass.

        With `accumulated`, the gradients already in the buffer are added in. A replayed CUDA graph
        runs no hooks, so there `bucket_events`, from `recording_events`, say when to send.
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
        """Record an event in `bucket_events` as each bucket completes, during a graph's capture."""

        def record(number: int) -> None:
            if number == len(bucket_events):
                bucket_events.append(torch.cuda.Event(external=True))
            bucket_events[number].record()

        with self._notifying(record):
            yield

    @staticmethod
    def can_overlap_with_graph() -> bool:
        """Return whether a stream can wait for an event inside a graph, which needs torch 2.8."""
        return "external" in inspect.signature(torch.cuda.Event.__new__).parameters

    @contextmanager
    def _notifying(self, on_ready: Callable[[int], None]) -> Iterator[None]:
        """Call `on_ready` with each bucket's index, in order, as the block completes buckets."""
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
        """Return a context whose work waits for `event`, and not for the end of the graph."""
        self._stream.wait_event(event)
        return torch.cuda.stream(self._stream)
