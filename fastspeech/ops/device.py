"""Choosing the device to compute on."""

import torch

from fastspeech.errors import ConfigError


def choose_device(name: str) -> torch.device:
    """Return the device that `name` selects. `auto` is the GPU if there is one, else the CPU."""
    gpus = torch.cuda.device_count()
    if name == "auto":
        return torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")
    choices = ["cpu", "cuda", *(f"cuda:{index}" for index in range(gpus))] if gpus else ["cpu"]
    if name not in choices:
        raise ConfigError(
            f"device={name} is not available. Choose from: auto, {', '.join(choices)}."
        )
    return torch.device(name)
