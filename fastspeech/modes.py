"""The named precision modes, and choosing the one to use on a device."""

import logging
import platform

import torch

from fastspeech.config import PrecisionConfig, preset, preset_names
from fastspeech.utils import Precision
from fastspeech.utils.capability import shortfall

log = logging.getLogger(__name__)


def names() -> list[str]:
    """Return the name of every precision mode, without "auto"."""
    return [name for name in preset_names("precision") if name != "auto"]


def named(name: str) -> PrecisionConfig:
    return PrecisionConfig(**preset("precision", name))


def build(mode: PrecisionConfig) -> Precision:
    autocast = getattr(torch, mode.autocast) if mode.autocast else None
    return Precision(getattr(torch, mode.weights), mode.loss_scale, autocast, mode.tf32)


def auto_mode(device: torch.device, large_training: bool = False) -> tuple[str, str]:
    """Return the name of the mode that `precision=auto` chooses on `device`, and the reason.

    Master modes spare autocast's casts of the weights, and bf16 cannot overflow as fp16 can. A
    CPU's bf16 units pay only in training a large model, and only where they beat Winograd's method
    in fp32, which Arm's do not.
    """
    if device.type != "cuda":
        x86 = platform.machine().lower() in ("x86_64", "amd64")
        if large_training and x86 and not shortfall("bf16", device):
            return "bf16_amp", "this CPU has bf16 units"
        return "fp32", "it is the fastest for this on this CPU"
    for half in ("bf16", "fp16"):
        if not shortfall(half, device):
            return f"{half}_master", f"{device} has {half} tensor cores"
    return "fp32", f"{device} has no tensor cores"


def choose(
    asked: PrecisionConfig | None, device: torch.device, large_training: bool = False
) -> PrecisionConfig:
    """Return the mode to use on `device`: `asked`, or fp32 if the device does not support that.

    `None` means auto. One line is logged, with both modes and the reason for any difference.
    """
    mode, why = asked, ""
    if mode is None:
        name, why = auto_mode(device, large_training)
        mode = named(name)
    if lacking := build(mode).shortfall(device):
        mode, why = named("fp32"), lacking
    line = f"Precision: asked for {asked.name if asked else 'auto'}, using {mode.name}"
    log.log(logging.WARNING if lacking else logging.INFO, f"{line}: {why}." if why else f"{line}.")
    return mode
