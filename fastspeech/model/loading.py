"""Building the model that a voice file describes, and filling it with the file's weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fastspeech.errors import VoiceError
from fastspeech.model.fastspeech import HALF_LAYERS, AcousticModel, Decoder, Encoder
from fastspeech.model.heads import HEADS
from fastspeech.model.profile_reader import ProfileReader
from fastspeech.model.speaker import SpeakerTable
from fastspeech.model.variance_adaptor import VarianceAdaptor
from fastspeech.utils import Precision, cast_model_to_half
from fastspeech.voice import VoiceFile
from fastspeech.voice.locating import REMEDY


def build_model(voice: VoiceFile) -> AcousticModel:
    """Return an untrained model of this voice's shape."""
    config, filterbank = voice.model, torch.from_numpy(voice.filterbank)
    encoder = Encoder(config, len(voice.symbols))
    variance_adaptor, decoder = VarianceAdaptor(config), Decoder(config)
    head = HEADS[config.output](config.width, voice.mel, filterbank)
    speakers = SpeakerTable(voice.speakers, config, head.stats_channels)
    reader = ProfileReader(config.width) if config.profiles else None
    return AcousticModel(speakers, encoder, variance_adaptor, decoder, head, reader)


def load_model(voice: VoiceFile, precision: Precision | None = None) -> AcousticModel:
    """Return the voice's model in fp32, or straight in the half type of `precision`.

    Any thread may call this. It draws no random numbers and changes no setting of the process.
    """
    model = empty_model(voice)
    if precision and precision.weights != torch.float32:
        cast_model_to_half(model, HALF_LAYERS, precision.weights)
    weights = {
        name: torch.tensor(voice.weights[name], dtype=wanted.dtype)
        for name, wanted in model.state_dict().items()
    }
    model.load_state_dict(weights, assign=True)
    return model


def empty_model(voice: VoiceFile) -> AcousticModel:
    """Return the voice's model with shapes alone. Raise `VoiceError` if its weights do not fit."""
    mismatch = voice.mismatch()
    # Even with no weights, each block takes time and memory to build.
    if voice.model.encoder_blocks + voice.model.decoder_blocks > len(voice.weights):
        raise mismatch
    try:
        with torch.device("meta"), _SkipRandomFills():
            model = build_model(voice).float()
    except (RuntimeError, OverflowError, TypeError) as error:  # a size that no tensor can have
        raise mismatch from error
    except ValueError as error:
        raise VoiceError(f"{voice.source} has damaged settings ({error}). {REMEDY}") from error
    shapes = {name: weight.shape for name, weight in voice.weights.items()}
    if shapes != {name: tuple(weight.shape) for name, weight in model.state_dict().items()}:
        raise mismatch
    return model


class _SkipRandomFills(TorchFunctionMode):
    """Skips random fills, which on the meta device do nothing after a second of imports."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
