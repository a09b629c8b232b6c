"""FastSpeech 2's variance adaptor, with duration, pitch and energy all at the level of phones."""

import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.model.batch import Batch, Counts
from fastspeech.model.losses import Losses, masked_mean
from fastspeech.ops import FusedGRU, Linear, Packing, ZMDropout
from fastspeech.ops.arithmetic import widen
from fastspeech.ops.gru import run_together

_LOSS_WEIGHT = 0.1


class VariancePredictor(nn.Module):
    """The weights that predict one number for each phone: a bidirectional GRU and a projection."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.gru = FusedGRU(config.width, config.predictor_width, bidirectional=True)
        self.out = Linear(2 * config.predictor_width, 1)


class VarianceAdaptor(nn.Module):
    """Predicts each phone's duration, pitch and energy by regression, and embeds the last two.

    The model uses only `forward`, `predict` and `losses`, so any module with those can replace it.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.duration = VariancePredictor(config)
        self.pitch = VariancePredictor(config)
        self.energy = VariancePredictor(config)
        self.dropout = ZMDropout(config.dropout)
        self.prosody_embedding = nn.Linear(2, config.width, bias=False)

    def forward(self, encoded: Tensor, prosody: Tensor) -> Tensor:
        """Add `[phone rows, 2]` pitch and energy to the `[phone rows, width]` encoding."""
        return encoded + self.prosody_embedding(prosody)

    def predict(self, encoded: Tensor, phones: Packing) -> tuple[Tensor, Tensor]:
        """Return each phone's log(1 + frames), and its `[phone rows, 2]` pitch and energy."""
        predictors = self.duration, self.pitch, self.energy
        # The three run as one, in the launches that one of them would take.
        weights = torch.cat([each.out.weight for each in predictors])
        biases = torch.cat([each.out.bias for each in predictors])
        states = run_together([each.gru for each in predictors], encoded.to(weights.dtype), phones)
        predicted = (widen(self.dropout.out_of_place(states)) * weights).sum(dim=2) + biases
        return predicted[:, 0], predicted[:, 1:]

    def losses(self, encoded: Tensor, batch: Batch, counts: Counts) -> Losses:
        """Return the squared errors of the three predictions."""
        log_durations, prosody = self.predict(encoded, batch.phones)
        errors = (log_durations - batch.durations.log1p()).square()
        duration = masked_mean(errors, batch.phones.mask, counts.phones)
        audible = batch.audible
        pitch, energy = [
            masked_mean(errors, audible, counts.audible_phones)
            for errors in (prosody - batch.prosody).square().unbind(1)
        ]
        terms = {"duration": duration, "pitch": pitch, "energy": energy}
        return Losses(_LOSS_WEIGHT * (duration + pitch + energy), terms)
