"""How natural speech sounds: the mean opinion score that Microsoft's Distill-MOS predicts."""

import logging

import numpy as np
import torch

from fastspeech.common.extras import is_installed, needs_extra, require_extra
from fastspeech.evaluation.importing import import_with_stand_in

log = logging.getLogger(__name__)

_PACKAGE = "distillmos"
_EXTRA = "Predicting an opinion score", "mos", _PACKAGE
_SAMPLE_RATE = 16_000
_RMS = 0.06
_SAMPLES = 122_880  # it hears 7.68 s


def load_mos_predictor(wanted: bool | None, device: torch.device) -> "MosPredictor | None":
    """Return the predictor if it is `wanted`, or for `None` if it is installed."""
    if wanted is None and not is_installed(_PACKAGE):
        log.warning(f"No opinion score is predicted. {needs_extra(*_EXTRA)}")
        return None
    return None if wanted is False else MosPredictor(device)


class MosPredictor:
    """Distill-MOS, loaded on a device."""

    def __init__(self, device: str | torch.device = "cpu") -> None:
        require_extra(*_EXTRA)
        sqa = import_with_stand_in(f"{_PACKAGE}.sqa", "torchaudio")  # only its command needs that
        with torch.random.fork_rng(devices=[]):
            model = sqa.ConvTransformerSQAModel(load_weights=False)  # or it prints its path
        weights = torch.load(sqa.DEFAULT_WEIGHTS_CHKPT, map_location="cpu", weights_only=True)
        model.load_state_dict(weights["model"])
        self._model, self._device = model.eval().to(device), device

    @torch.inference_mode()
    def score(self, audio: np.ndarray, sample_rate: int) -> float:
        """Predict a score from 1 to 5, for the first 7.68 seconds. Any thread may call this."""
        import soxr

        samples = soxr.resample(audio, sample_rate, _SAMPLE_RATE)
        samples = samples[:_SAMPLES] * (_RMS / (np.sqrt(np.mean(samples**2)) + 1e-12))
        return float(self._model(torch.from_numpy(samples)[None].float().to(self._device)))
