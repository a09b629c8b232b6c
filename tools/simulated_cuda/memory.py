"""Each tensor's simulated place. The label is on its storage, so all its views share it."""

import os
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")
Place = Literal["host", "pinned", "gpu"]

GPU = torch.device("cuda", int(os.getenv("LOCAL_RANK", "0")))
GPU_COUNT = int(os.getenv("LOCAL_WORLD_SIZE", "1"))


def tensors_in(value: Any) -> list[Tensor]:
    """Return the tensors that have storage, through any lists, tuples and dictionaries."""
    if isinstance(value, Tensor):  # torch's own `tree_leaves` would take most of a run's time
        return [value] if torch._C._has_storage(value) else []
    if isinstance(value, dict):
        value = list(value.values())
    return (
        [x for part in value for x in tensors_in(part)] if isinstance(value, list | tuple) else []
    )


def place_of(tensor: Tensor) -> Place:
    return getattr(tensor.untyped_storage(), "simulated_place", "host")


def on_gpu(value: Any) -> bool:
    """Return whether any tensor in `value` is on the device."""
    return any(place_of(tensor) == "gpu" for tensor in tensors_in(value))


def placed(value: Value, place: Place) -> Value:
    """Label every tensor in `value`, and return it."""
    for tensor in tensors_in(value):
        vars(tensor.untyped_storage())["simulated_place"] = place
    return value


def names_gpu(device: torch.device | str | int | None) -> bool:
    """Return whether `device` is CUDA. Another process's GPU is an error."""
    if device is None:
        return False
    named = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if named.type == "cuda" and named.index not in (None, GPU.index):
        raise RuntimeError(f"This process has {GPU}, and would start up {named} too.")
    return named.type == "cuda"
