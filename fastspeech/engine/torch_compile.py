"""Compiling a loss so that gradient sync still overlaps the backward pass.

A compiled graph is a single node to autograd, and yields all its gradients at its end. So with
several processes the graph is split wherever it first uses a weight of another bucket, and each
subgraph is compiled alone. A bucket is then sent while earlier subgraphs still run backward.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, fx, nn

from fastspeech.engine.distributed.grad_sync import GradSync

Loss = TypeVar("Loss", bound=Callable[..., Any])

_INDUCTOR_OPTIONS: dict[str, Any] = {
    # So that a task's random numbers match the eager step's. ZMDropout draws outside the graph.
    "fallback_random": True,
    # With this on, torch 2.13 reads the length regulator's gradient before summing it.
    "reorder_for_peak_memory": False,
}


def compile_loss(loss: Loss, grad_sync: GradSync | None) -> Loss:
    """Return `loss` under torch.compile, for one fixed shape."""
    compile_whole: Any = partial(torch.compile, loss, fullgraph=True, dynamic=False)
    if grad_sync is None:
        return compile_whole(options=_INDUCTOR_OPTIONS)
    return compile_whole(backend=partial(_split_at_buckets, grad_sync.bucket_indices()))


def _split_at_buckets(
    buckets: Mapping[Tensor, int], graph: fx.GraphModule, inputs: Sequence[Any]
) -> fx.GraphModule:
    """Split `graph` into a subgraph for each gradient bucket. This is a torch.compile backend."""
    from torch.fx.passes.split_module import split_module

    placeholders = [node for node in graph.graph.nodes if node.op == "placeholder"]
    bucket_of = {
        node: buckets[value]
        for node, value in zip(placeholders, inputs, strict=True)
        if isinstance(value, Tensor) and value in buckets
    }
    # Buckets are numbered in backward order, so the forward pass meets the highest first.
    last, partition_of, partition = max(buckets.values()), {}, 0
    for node in graph.graph.nodes:
        used = [last - bucket_of[each] for each in node.all_input_nodes if each in bucket_of]
        partition = partition_of[node] = max([partition, *used])

    split = split_module(graph, graph, partition_of.__getitem__, keep_original_order=True)
    for name, child in list(split.named_children()):
        if isinstance(child, fx.GraphModule):
            setattr(split, name, _Subgraph(child))
    return split


class _Subgraph(nn.Module):
    """A part of a graph, compiled at its first call, when its inputs' strides are known."""

    def __init__(self, graph: fx.GraphModule) -> None:
        super().__init__()
        self._graph = graph
        self._compiled: Callable[..., Any] | None = None

    def forward(self, *inputs: Any) -> Any:
        if self._compiled is None:
            self._compiled = torch._inductor.compile(self._graph, list(inputs), _INDUCTOR_OPTIONS)
        return self._compiled(*inputs)
