"""Choosing a vocoder, and reading a HiFi-GAN generator. Loading runs no code from its file."""

import json
import logging
import math
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fastspeech.audio import MelSettings
from fastspeech.common import files
from fastspeech.common.listing import first_few
from fastspeech.errors import ConfigError, VoiceError
from fastspeech.vocoders.griffin_lim import GRIFFIN_LIM, GriffinLim
from fastspeech.vocoders.hifigan import HifiGan, HifiGanShape

log = logging.getLogger(__name__)

Vocoder = Callable[[Tensor], Tensor]  # [frames, channels] to [frames * hop]

_CONFIG = "config.json"
_warnings_lock = threading.Lock()  # threads that overlapped would leave all warnings off
_CHECKPOINT = re.compile(r"g_(\d+)")
_NOT_A_GENERATOR = re.compile(r"do_\d+|\..*|licen[cs]e|readme|.*\.(json|md|txt|ya?ml|wav)", re.I)
_GIVE_A_GENERATOR = "Give a HiFi-GAN generator, such as generator_v1 or g_02500000."
_GIVE_ITS_CONFIG = f"Put the {_CONFIG} that the generator was trained with beside it."
# A weight norm's length and direction, as torch named them before and since version 2.1.
_NORMS = (
    (".weight_g", ".weight_v"),
    (".parametrizations.weight.original0", ".parametrizations.weight.original1"),
)


def load_vocoder(name: str | Path, settings: MelSettings, filterbank: Tensor) -> Vocoder:
    """Return Griffin-Lim for `griffin_lim` or `auto`, or the HiFi-GAN generator at this path.

    `settings` and `filterbank` (`[bands, bins]`, on the device to work on) are the voice's.
    """
    if str(name) in ("auto", GRIFFIN_LIM):
        return GriffinLim(settings, filterbank)
    path = _locate(files.as_path(name))
    config = path.with_name(_CONFIG)
    model = _build(config, settings)
    try:
        model.load_state_dict(_without_norms(_read_weights(path)), assign=True)
    except (RuntimeError, KeyError) as error:
        raise VoiceError(f"The layers in {path} do not fit {config}. {_GIVE_ITS_CONFIG}") from error
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise VoiceError(f"{path} holds NaN or infinity. Give an earlier checkpoint.")
    return model.requires_grad_(False).eval().to(filterbank.device)


def _locate(path: Path) -> Path:
    if not path.exists():
        raise ConfigError(
            f"vocoder={path} does not exist. Give {GRIFFIN_LIM}, or a HiFi-GAN generator's path."
        )
    if not path.is_dir():
        return path
    listed = sorted(file for file in path.iterdir() if file.is_file())
    if steps := {int(m[1]): file for file in listed if (m := _CHECKPOINT.fullmatch(file.name))}:
        if len(steps) > 1:
            log.info(f"Using {steps[max(steps)].name}, the newest generator in {path}.")
        return steps[max(steps)]
    found = [file for file in listed if not _NOT_A_GENERATOR.fullmatch(file.name)]
    found = [file for file in found if "generator" in file.name.lower()] or found
    if not found:
        raise VoiceError(f"{path} holds no generator. {_GIVE_A_GENERATOR}")
    if len(found) > 1:
        names = first_few([file.name for file in found], 5)
        raise VoiceError(f"{path} holds several files ({names}). Name the generator's file.")
    return found[0]


def _build(path: Path, settings: MelSettings) -> HifiGan:
    """Build the generator that a config.json describes, with no memory for its weights yet."""
    if not path.is_file():
        raise VoiceError(f"{path} is missing. {_GIVE_ITS_CONFIG}")
    try:
        config = json.loads(path.read_bytes())
        _check_mel(path, config, settings)
        shape = HifiGanShape(*(config[field.name] for field in fields(HifiGanShape)))
        stages = list(zip(shape.upsample_rates, shape.upsample_kernel_sizes, strict=True))
        if math.prod(shape.upsample_rates) != settings.hop or any((k - r) % 2 for r, k in stages):
            raise ValueError(f"its upsampling does not give {settings.hop} samples a frame")
        if str(shape.resblock) not in ("1", "2"):
            raise ValueError(f'resblock is {shape.resblock!r}, not "1" or "2"')
        with torch.device("meta"):
            return HifiGan(shape)
    except KeyError as error:
        raise VoiceError(f"{path} has no setting {error}. {_GIVE_ITS_CONFIG}") from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise VoiceError(f"{path} is damaged ({error}). {_GIVE_ITS_CONFIG}") from error


def _check_mel(path: Path, config: dict[str, Any], settings: MelSettings) -> None:
    needed = {
        "sampling_rate": settings.sample_rate,
        "n_fft": settings.fft_size,
        "win_size": settings.fft_size,
        "hop_size": settings.hop,
        "num_mels": settings.bands,
        "fmin": settings.low_hz,
        "fmax": settings.high_hz,
    }
    found = {name: config[name] for name in needed}
    if found["fmax"] is None:  # the filters then reach as high as they can
        found["fmax"] = found["sampling_rate"] / 2
    if wrong := [name for name in needed if found[name] != needed[name]]:
        pairs = "; ".join(f"{n} is {found[n]!r}, and the voice's is {needed[n]:g}" for n in wrong)
        raise VoiceError(
            f"The vocoder of {path} reads other mels than this voice gives: {pairs}. "
            f"Give a generator with the voice's settings, or vocoder={GRIFFIN_LIM}."
        )


def _read_weights(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file, _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of pickle protocols that then load, or fail below
        try:
            contents = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # damaged bytes raise errors of nearly every type
            raise VoiceError(
                f"{path} is cut short, or is not a PyTorch file of plain tensors (other objects "
                f"could run code, and are not loaded). Copy it again. {_GIVE_A_GENERATOR}"
            ) from error
    contents = contents if isinstance(contents, dict) else {}
    if "mpd" in contents and "generator" not in contents:
        raise VoiceError(f"{path} holds the discriminators. {_GIVE_A_GENERATOR}")
    weights = contents.get("generator", contents)
    if not isinstance(weights, dict) or "conv_pre.bias" not in weights:
        raise VoiceError(f"{path} holds no generator. {_GIVE_A_GENERATOR}")
    return {str(name): value.float() for name, value in weights.items() if torch.is_tensor(value)}


def _without_norms(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    plain = dict(weights)
    for length, direction in _NORMS:
        for layer in [name.removesuffix(length) for name in weights if name.endswith(length)]:
            g, v = plain.pop(layer + length), plain.pop(layer + direction)
            plain[f"{layer}.weight"] = v * (g / v.norm(dim=(1, 2), keepdim=True))
    return plain
