"""The networks that a voice file may name. The list is closed, so a file can name no other code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from fastspeech.config import ModelConfig
from fastspeech.model import HALF_LAYERS, FastSpeech


@dataclass(frozen=True)
class Architecture:
    build: Callable[[ModelConfig, int, int, int], FastSpeech]  # for symbols, speakers and bands
    half_layers: tuple[type[nn.Module], ...]  # what the master-weight modes store in half


MEL = "fastspeech-mel"
ARCHITECTURES = {MEL: Architecture(FastSpeech, HALF_LAYERS)}


class _WithoutDraws(TorchFunctionMode):
    """On the meta device a random fill does nothing, after a second of imports."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)


def without_weights(make: Callable[[], FastSpeech]) -> FastSpeech:
    """A model with shapes alone. It takes no memory or random numbers, and no other thread sees."""
    with torch.device("meta"), _WithoutDraws():
        return make().float()
