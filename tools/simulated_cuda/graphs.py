"""CUDA graphs: a list of operators that is replayed on the memory that it was recorded on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from tools.simulated_cuda.memory import tensors_in
from tools.simulated_cuda.rules import waiting


class CUDAGraph(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[Any, ...]] = []

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        only_views = operator.is_view or torch.Tag.inplace_view in operator.tags
        if operator.namespace != "profiler" and not only_views:
            # New views, since the caller may go on to change the shapes of its own.
            call = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result))
            self._calls.append((operator, *call))
        return result

    def replay(self) -> None:
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operator, args, kwargs, recorded in self._calls:
                results = tensors_in(operator(*args, **kwargs))
                for slot, result in zip(tensors_in(recorded), results, strict=True):
                    if slot.data_ptr() != result.data_ptr():
                        slot.copy_(result)


@contextmanager
def graph(recorder: CUDAGraph, **_: object) -> Iterator[None]:
    """Record as `torch.cuda.graph` does, except that the operators also run meanwhile."""
    outer, waiting.forbidden_by = waiting.forbidden_by, "a graph is being captured"
    try:
        with recorder:
            yield
    finally:
        waiting.forbidden_by = outer
