"""Backends run a voice's model, with NumPy in and out. Nothing above them imports torch."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from fastspeech.common.extras import is_installed
from fastspeech.common.gpu import has_gpu
from fastspeech.config.checks import one_of
from fastspeech.config.common import BACKENDS
from fastspeech.errors import ConfigError
from fastspeech.synthesis.backends.base import Backend
from fastspeech.vocoders.griffin_lim import GRIFFIN_LIM
from fastspeech.voice import VoiceFile


def choose_backend(
    name: str, device: Any, precision: Any, vocoder: str | Path, kernels: str = "auto"
) -> str:
    """Return `onnx` or `torch`. For `auto`, that is the first unless something needs the second.

    `device` and `precision` are names, or the objects that they stand for.
    """
    one_of(BACKENDS, "backend", name)
    mode = getattr(precision, "name", precision) or "auto"
    beyond_onnx = {
        f"device={device}": str(device) not in ("auto", "cpu"),
        f"precision={mode}": mode not in ("auto", "fp32"),
        f"vocoder={vocoder}": str(vocoder) not in ("auto", GRIFFIN_LIM),
        f"kernels={kernels}": kernels != "auto",
    }
    needs_torch = next((setting for setting, is_beyond in beyond_onnx.items() if is_beyond), None)
    if name == "onnx" and needs_torch:
        raise ConfigError(f"{needs_torch} needs backend=torch. Leave out one of the two.")
    if name == "torch" or needs_torch:
        if not is_installed("torch"):
            raise ConfigError(
                f"{needs_torch or 'backend=torch'} needs torch, which this install lacks. "
                "Leave it out, or install the whole package with: pip install ."
            )
        return "torch"
    return "torch" if name == str(device) == "auto" and has_gpu() else "onnx"


def load_backend(
    name: str, stored: VoiceFile, device: Any, precision: Any, vocoder: str | Path
) -> Backend:
    """Return the backend that `choose_backend` named. For `onnx`, `stored` must have graphs."""
    if name == "onnx":
        from fastspeech.synthesis.backends.onnx import OnnxBackend

        return OnnxBackend(stored, griffin_lim=str(vocoder) == GRIFFIN_LIM)
    from fastspeech.synthesis.backends.torch import TorchBackend

    return TorchBackend(stored, device, precision, vocoder)


def runtime(name: str, kernels: str, threads: int | None = None) -> AbstractContextManager[None]:
    """Return a context in which torch, if it is the backend, uses these kernels and threads."""
    if name == "onnx":
        return nullcontext()
    from fastspeech.synthesis.backends import torch

    return torch.runtime(kernels, threads)
