"""The voice file: all that inference needs, as tensors and JSON. Loading runs no code from it."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from fastspeech import files
from fastspeech.audio import MelSettings
from fastspeech.config import STARTER, ModelConfig
from fastspeech.errors import ConfigError, NewerFormatError, VoiceError
from fastspeech.model import HALF_LAYERS, FastSpeech
from fastspeech.utils import Precision

log = logging.getLogger(__name__)

VOICE_VERSION = 1
VOICE_NAME = "voice.safetensors"
CHECKPOINTS = "checkpoints"
_KEY = "fastspeech.voice"
_REMEDY = f"Give a run folder, its {VOICE_NAME} or one of its checkpoints."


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

    def new_model(self) -> FastSpeech:
        """An untrained model of this voice's shape."""
        return FastSpeech(self.model, len(self.symbols), len(self.speakers), self.mel.bands)

    def load_model(self, precision: Precision | None = None) -> FastSpeech:
        """In fp32, or straight in the half type of `precision`."""
        with torch.random.fork_rng(devices=[]):
            model = (precision or Precision()).build(self.new_model, HALF_LAYERS)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            raise VoiceError(f"This voice's weights do not fit its settings. {_REMEDY}") from error
        return model

    def save(
        self,
        path: Path,
        tensors: Mapping[str, Tensor] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """A checkpoint is a voice file with further `tensors` and `metadata`."""
        description = {
            "version": VOICE_VERSION,
            "model": asdict(self.model),
            "mel": asdict(self.mel),
            "language": self.language,
            "symbols": self.symbols,
            "speakers": [asdict(speaker) for speaker in self.speakers],
        }
        weights = {f"model.{name}": weight for name, weight in self.weights.items()}
        contents = {"filterbank": self.filterbank, **weights, **(tensors or {})}
        on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in contents.items()}
        header = {_KEY: json.dumps(description), **(metadata or {})}
        with files.replacing(path) as partial:
            partial.touch()
            usual_mode = partial.stat().st_mode  # safetensors makes its files private
            try:  # unlike `save`, this lets the training thread run meanwhile
                safetensors.torch.save_file(on_host, partial, header)
            except safetensors.SafetensorError as error:
                raise OSError(str(error).rpartition("I/O error: ")[2]) from error
            partial.chmod(usual_mode)

    @classmethod
    def load(cls, path: Path) -> "VoiceFile":
        """`path` is a run folder, a checkpoint, a voice file or `starter`."""
        path = _locate(path)
        description, weights = read_section(path, _KEY, VOICE_VERSION, "model.")
        try:
            return cls(
                ModelConfig(**description["model"]),
                MelSettings(**description["mel"]),
                description["language"],
                tuple(description["symbols"]),
                tuple(Speaker(**speaker) for speaker in description["speakers"]),
                read_section(path, _KEY, VOICE_VERSION, "filterbank")[1][""],
                weights,
            )
        except (KeyError, TypeError, ConfigError) as error:
            raise VoiceError(f"{path} has damaged settings ({error}). {_REMEDY}") from error


def read_section(
    path: Path, key: str, version: int, prefix: str | None
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The JSON stored under `key`, and the tensors whose names follow `prefix`, if any."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            description = json.loads((file.metadata() or {})[key])
            if description["version"] > version:
                raise NewerFormatError(
                    f"{path} has format version {description['version']}, and this release reads "
                    f"up to {version}. Upgrade fastspeech."
                )
            if prefix is None:
                return description, {}
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            return description, {name.removeprefix(prefix): file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise VoiceError(f"{path} is not a fastspeech voice, or is cut short. {_REMEDY}") from error


def checkpoint_path(run_dir: Path, step: int) -> Path:
    return run_dir / CHECKPOINTS / f"step-{step:08d}.safetensors"


def list_checkpoints(run_dir: Path) -> list[Path]:
    """Oldest first, by step."""
    paths = (run_dir / CHECKPOINTS).glob("*")
    return sorted(path for path in paths if re.fullmatch(r"step-\d{8}\.safetensors", path.name))


@cache  # so that it is said once
def _starter() -> Path:
    log.info("Using the starter voice, which comes with the package.")
    return files.bundled("data/starter.safetensors")


def _locate(path: Path) -> Path:
    if path == STARTER and not (path.is_file() or any(path.glob("**/*.safetensors"))):
        return _starter()
    if not path.exists():
        raise VoiceError(f"{path} does not exist. {_REMEDY}")
    if not path.is_dir():
        return path
    if (path / VOICE_NAME).exists():
        return path / VOICE_NAME
    if checkpoints := list_checkpoints(path):
        log.warning(f"{path} has no {VOICE_NAME}; using {checkpoints[-1].name}.")
        return checkpoints[-1]
    runs = sorted(path.glob(f"*/{VOICE_NAME}"))
    remedy = f"Did you mean {runs[-1].parent}?" if runs else _REMEDY
    raise VoiceError(f"{path} holds no voice or checkpoint. {remedy}")
