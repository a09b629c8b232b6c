"""Random numbers that leave torch's own generator alone, for a thread that runs beside training."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_RANDOM_FUNCTIONS = {"rand", "randn"}


class PrivateGenerator(TorchFunctionMode):
    """A context in which this thread's `rand` and `randn` draw from a generator of their own.

    `fork_rng` would not do, since it also rewinds other threads' draws.
    """

    def __init__(self) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(0)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in _RANDOM_FUNCTIONS and kwargs.get("generator") is None:
            kwargs = {**kwargs, "generator": self._generator}
        return func(*args, **kwargs)
