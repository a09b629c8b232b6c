"""What a voice file holds, and the checks that it passes before any memory is spent on it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor

from fastspeech.audio import MelSettings
from fastspeech.common import files
from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ModelConfig
from fastspeech.errors import ConfigError, DamagedFileError, NewerFormatError, VoiceError
from fastspeech.model import HALF_LAYERS
from fastspeech.model.acoustic import AcousticModel
from fastspeech.utils import Precision, cast_model_to_half
from fastspeech.vocoders.source_filter import Renderer
from fastspeech.voice.architectures import ARCHITECTURES, MEL, without_weights
from fastspeech.voice.locating import REMEDY, locate
from fastspeech.voice.migrations import migrate

VOICE_VERSION = 2
_KEY, _WEIGHTS = "fastspeech.voice", "model."
_SAMPLE_RATES = range(1000, 384_001)


@dataclass(frozen=True)
class Speaker:
    """The model sees pitch and energy as standard scores for their speaker."""

    name: str
    pitch_mean: float  # semitones above 1 Hz
    pitch_deviation: float
    energy_mean: float  # decibels
    energy_deviation: float


@dataclass(frozen=True)
class VoiceFile:
    model: ModelConfig
    mel: MelSettings
    language: str
    symbols: tuple[str, ...]
    speakers: tuple[Speaker, ...]
    filterbank: Tensor  # [bands, bins]
    weights: Mapping[str, Tensor]  # fp32, whatever the precision of training
    architecture: str = MEL

    def new_model(self) -> AcousticModel:
        """An untrained model of this voice's shape."""
        build = ARCHITECTURES[self.architecture].build
        renderer = Renderer(self.mel, self.filterbank)
        return build(self.model, len(self.symbols), len(self.speakers), renderer)

    def load_model(self, precision: Precision | None = None) -> AcousticModel:
        """In fp32, or straight in the half type of `precision`. Any thread may call this."""
        model = self._empty_model("This voice")
        if precision and precision.weights != torch.float32:
            cast_model_to_half(model, HALF_LAYERS, precision.weights)
        wanted = model.state_dict().items()
        copies = {name: self.weights[name].to("cpu", t.dtype, copy=True) for name, t in wanted}
        model.load_state_dict(copies, assign=True)
        return model

    def as_file(self) -> TensorFile:
        sizes = asdict(self.model)
        del sizes["output"]  # the architecture says it
        if self.model.attention:  # by default, so that older releases still open a mel voice
            del sizes["attention"]
        description = {
            "version": VOICE_VERSION,
            "architecture": self.architecture,
            "model": sizes,
            "mel": asdict(self.mel),
            "language": self.language,
            "symbols": self.symbols,
            "speakers": [asdict(speaker) for speaker in self.speakers],
        }
        weights = {_WEIGHTS + name: weight for name, weight in self.weights.items()}
        return TensorFile({"filterbank": self.filterbank, **weights}, {_KEY: description})

    def save(
        self,
        path: str | Path,
        tensors: Mapping[str, Tensor] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """With any further `tensors` and `metadata` of the caller's."""
        file = self.as_file()
        file.tensors.update(tensors or {})
        file.save(files.as_path(path), metadata)

    @classmethod
    def load(cls, path: str | Path) -> "VoiceFile":
        """`path` is a run folder, a checkpoint, a voice file or `starter`."""
        path = locate(files.as_path(path))
        try:
            file = TensorFile.load(path, lambda name: name.startswith(("filterbank", _WEIGHTS)))
            return cls.from_file(file, path)
        except DamagedFileError as error:
            message = f"{path} is not a fastspeech voice, or is cut short. {REMEDY}"
            raise VoiceError(message) from error

    @classmethod
    def from_file(cls, file: TensorFile, path: Path) -> "VoiceFile":
        """`path` is for messages."""
        file.require(_KEY, VOICE_VERSION, path)
        file = TensorFile(file.tensors, {_KEY: dict(file.documents[_KEY])})
        try:
            migrate(file)
            description = file.documents[_KEY]
            if (architecture := description["architecture"]) not in ARCHITECTURES:
                raise NewerFormatError(
                    f"{path} has the architecture {architecture!r}, and this release knows only "
                    f"{', '.join(ARCHITECTURES)}. Upgrade fastspeech."
                )
            voice = cls(
                ModelConfig(**description["model"], output=ARCHITECTURES[architecture].output),
                MelSettings(**description["mel"]),
                description["language"],
                tuple(description["symbols"]),
                tuple(Speaker(**speaker) for speaker in description["speakers"]),
                file.tensors["filterbank"],
                file.under(_WEIGHTS),
                architecture,
            )
            voice._check_mel()
            voice._empty_model(str(path))
        except (KeyError, TypeError, ValueError, ConfigError) as error:
            raise VoiceError(f"{path} has damaged settings ({error}). {REMEDY}") from error
        return voice

    def _check_mel(self) -> None:
        mel = self.mel
        if not all(isinstance(size, int) for size in (mel.sample_rate, mel.fft_size, mel.hop)):
            raise ValueError("the mel's sizes are not whole numbers")
        if self.filterbank.shape != (mel.bands, mel.fft_size // 2 + 1):
            raise ValueError("the mel's sizes are not those of its filters")
        if mel.sample_rate not in _SAMPLE_RATES or not 0 < mel.hop <= mel.fft_size:
            raise ValueError("the mel's rate or hop is out of range")
        if self.architecture != MEL and (mel.fft_size != 4 * mel.hop or mel.hop % 2):
            raise ValueError("the renderer needs an even hop, and a window of four")

    def _empty_model(self, name: str) -> AcousticModel:
        """Of the shape that the settings give, if that is the shape of the weights."""
        misfit = VoiceError(f"{name} has weights that do not fit its settings. {REMEDY}")
        # Even with no weights, each block takes time and memory to build.
        if self.model.encoder_blocks + self.model.decoder_blocks > len(self.weights):
            raise misfit
        try:
            model = without_weights(self.new_model)
        except (RuntimeError, OverflowError) as error:  # a size that no tensor can have
            raise misfit from error
        shapes = {name: weight.shape for name, weight in self.weights.items()}
        if shapes != {name: weight.shape for name, weight in model.state_dict().items()}:
            raise misfit
        return model
