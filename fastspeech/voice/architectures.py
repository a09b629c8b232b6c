"""The networks that a voice file may name. The list is closed, so a file can name no other code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fastspeech.config import ModelConfig
from fastspeech.model import FastSpeech
from fastspeech.model.acoustic import AcousticModel
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.vocoders.source_filter import Renderer


@dataclass(frozen=True)
class Architecture:
    output: str  # its `model.output`
    build: Callable[[ModelConfig, int, int, Renderer], AcousticModel]  # for symbols and speakers


def _mel_model(config: ModelConfig, symbols: int, speakers: int, renderer: Renderer) -> FastSpeech:
    return FastSpeech(config, symbols, speakers, renderer.settings.bands)


MEL, SOURCE_FILTER = "fastspeech-mel", "fastspeech-source-filter"
ARCHITECTURES = {
    MEL: Architecture("mel", _mel_model),
    SOURCE_FILTER: Architecture("source_filter", SourceFilterFastSpeech),
}


def architecture_of(config: ModelConfig) -> str:
    return MEL if config.output == "mel" else SOURCE_FILTER


class _WithoutDraws(TorchFunctionMode):
    """On the meta device a random fill does nothing, after a second of imports."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)


def without_weights(make: Callable[[], AcousticModel]) -> AcousticModel:
    """A model with shapes alone. It takes no memory or random numbers, and no other thread sees."""
    with torch.device("meta"), _WithoutDraws():
        return make().float()
