"""How natural speech sounds: the mean opinion score that Microsoft's Distill-MOS predicts."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import torch

from fastspeech.errors import ConfigError

JUDGE = "distillmos"
NEEDS_EXTRA = 'It needs the mos extra: pip install ".[mos]".'
_RATE, _RMS, _SAMPLES = 16_000, 0.06, 122_880  # it hears 7.68 s


def has_mos_predictor() -> bool:
    return find_spec(JUDGE) is not None


class MosPredictor:
    def __init__(self, device: str | torch.device = "cpu") -> None:
        if not has_mos_predictor():
            raise ConfigError(f"The opinion score cannot be predicted. {NEEDS_EXTRA}")
        sqa = _import_without_torchaudio()
        with torch.random.fork_rng(devices=[]):
            model = sqa.ConvTransformerSQAModel(load_weights=False)  # or it prints its path
        weights = torch.load(sqa.DEFAULT_WEIGHTS_CHKPT, map_location="cpu", weights_only=True)
        model.load_state_dict(weights["model"])
        self._model, self._device = model.eval().to(device), device

    @torch.inference_mode()
    def score(self, audio: np.ndarray, sample_rate: int) -> float:
        """From 1 to 5, for the first 7.68 seconds. Any thread may call this."""
        import soxr

        samples = soxr.resample(audio, sample_rate, _RATE)
        samples = samples[:_SAMPLES] * (_RMS / (np.sqrt(np.mean(samples**2)) + 1e-12))
        return float(self._model(torch.from_numpy(samples)[None].float().to(self._device)))


def _import_without_torchaudio() -> Any:
    """Only its command line uses torchaudio, which may not load beside this torch."""
    stand_in = ModuleType("torchaudio")
    sys.modules.setdefault("torchaudio", stand_in)
    try:
        return import_module(f"{JUDGE}.sqa")
    finally:
        if sys.modules["torchaudio"] is stand_in:
            del sys.modules["torchaudio"]
