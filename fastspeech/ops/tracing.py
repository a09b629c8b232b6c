"""Marks for the tools that trace a model: torch.compile, the profilers and the ONNX exporter."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., object])

_exporting = ContextVar("exporting", default=False)


@contextmanager
def exporting() -> Iterator[None]:
    """Make this thread's operators take the forms that an ONNX graph can hold."""
    token = _exporting.set(True)
    try:
        yield
    finally:
        _exporting.reset(token)


def is_exporting() -> bool:
    return _exporting.get()


def constant_when_compiled(function: Function) -> Function:
    """Have torch.compile run `function` and keep its answer, instead of tracing it.

    `torch.compiler.assume_constant_result` sets the same mark, after seconds of imports.
    """
    vars(function)["_dynamo_marked_constant"] = True
    return function


@contextmanager
def named_range(name: str, device: torch.device) -> Iterator[None]:
    """Mark a range in torch's profiler and, on a GPU, in NVTX."""
    nvtx = torch.cuda.nvtx.range(name) if device.type == "cuda" else nullcontext()
    with torch.profiler.record_function(name), nvtx:
        yield
