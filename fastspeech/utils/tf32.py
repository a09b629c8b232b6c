"""Switching TF32 for a block. cuDNN has it on by default, and NGC images do for matmuls too."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

Value = TypeVar("Value")

_lock = threading.RLock()


def _read_legacy(getter: Callable[[], Value], default: Value) -> Value:
    """Read one of torch's older TF32 switches, or return `default` if torch refuses."""
    try:
        return getter()
    except RuntimeError:  # the caller has used the newer switches alone
        return default


@contextmanager
def allow_tf32(allowed: bool) -> Iterator[None]:
    """Switch TF32 on or off for matmuls and cuDNN in the block. This affects the whole process.

    Since torch 2.9 there are two sets of switches, and reading one fails if they disagree. Both are
    set, and both are restored.
    """
    backends: Any = torch.backends
    cudnn, newer = backends.cudnn, hasattr(backends.cudnn, "conv")
    with ExitStack() as undo:
        if newer:
            for part in (backends.cuda.matmul, backends.mkldnn.matmul, cudnn.conv, cudnn.rnn):
                undo.callback(setattr, part, "fp32_precision", part.fp32_precision)
        matmul = _read_legacy(torch.get_float32_matmul_precision, "highest")
        undo.callback(torch.set_float32_matmul_precision, matmul)
        undo.callback(setattr, cudnn, "allow_tf32", _read_legacy(lambda: cudnn.allow_tf32, True))
        torch.set_float32_matmul_precision("high" if allowed else "highest")
        cudnn.allow_tf32 = allowed
        if newer and not allowed:  # or they follow torch.backends.fp32_precision
            cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"
        yield


@contextmanager
def allow_tf32_exclusively(allowed: bool) -> Iterator[None]:
    """Do as `allow_tf32` under a lock, or two threads would restore each other's setting."""
    with _lock, allow_tf32(allowed):
        yield


def cpu_matmul_is_exact() -> bool:
    """Return false if the process lets a CPU round the inputs of fp32 matmuls to TF32 or bf16."""
    return _read_legacy(torch.get_float32_matmul_precision, "") == "highest"
