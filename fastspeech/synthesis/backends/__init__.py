"""Backends run a voice's model, with NumPy in and out. Nothing above them imports torch."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from fastspeech.synthesis.backends.base import Backend
from fastspeech.voice import VoiceFile


def load_backend(stored: VoiceFile, device: Any, precision: Any, vocoder: str | Path) -> Backend:
    """Return the backend for a voice. `device` and `precision` are names, or torch's objects."""
    from fastspeech.synthesis.backends.torch import TorchBackend

    return TorchBackend(stored, device, precision, vocoder)


def runtime(kernels: str, threads: int | None = None) -> AbstractContextManager[None]:
    """Return a context in which backends use these `kernels`, and this many threads on a CPU."""
    from fastspeech.synthesis.backends import torch

    return torch.runtime(kernels, threads)
