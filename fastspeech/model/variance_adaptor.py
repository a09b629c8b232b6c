"""FastSpeech 2's variance adaptor, with duration, pitch and energy all at the level of phones."""

import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.model.batch import Batch, Counts
from fastspeech.model.losses import Losses, masked_mean
from fastspeech.model.sampler import ProsodySampler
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

    With melody it also samples departures from those means. The model uses only `forward`,
    `predict` and `losses`, so any module with those can replace it.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.duration = VariancePredictor(config)
        self.pitch = VariancePredictor(config)
        self.energy = VariancePredictor(config)
        self.dropout = ZMDropout(config.dropout)
        self.prosody_embedding = nn.Linear(2, config.width, bias=False)
        self.sampler = ProsodySampler(config) if config.melody else None

    def forward(self, encoded: Tensor, prosody: Tensor) -> Tensor:
        """Add `[phone rows, 2]` pitch and energy to the `[phone rows, width]` encoding."""
        return encoded + self.prosody_embedding(prosody)

    def predict(
        self,
        encoded: Tensor,
        phones: Packing,
        noise: Tensor | None = None,
        temperature: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return each phone's log(1 + frames), and its `[phone rows, 2]` pitch and energy.

        They are the means, unless `[phone rows, 3]` noise and `[phone rows, 1]` temperatures come.
        """
        predicted = self._means(encoded, phones)
        if self.sampler is not None and noise is not None:
            predicted = predicted + temperature * self.sampler(encoded, phones, noise)
        return predicted[:, 0], predicted[:, 1:]

    def _means(self, encoded: Tensor, phones: Packing) -> Tensor:
        predictors = self.duration, self.pitch, self.energy
        # The three run as one, in the launches that one of them would take.
        weights = torch.cat([each.out.weight for each in predictors])
        biases = torch.cat([each.out.bias for each in predictors])
        states = run_together([each.gru for each in predictors], encoded.to(weights.dtype), phones)
        return (widen(self.dropout.out_of_place(states)) * weights).sum(dim=2) + biases

    def losses(self, encoded: Tensor, batch: Batch, counts: Counts) -> Losses:
        """Return the squared errors of the three predictions, and the sampler's."""
        true = torch.cat([batch.durations.log1p()[:, None], batch.prosody], dim=1)
        departures, audible = true - self._means(encoded, batch.phones), batch.audible
        duration, pitch, energy = departures.square().unbind(1)
        terms = {
            "duration": masked_mean(duration, batch.phones.mask, counts.phones),
            "pitch": masked_mean(pitch, audible, counts.audible_phones),
            "energy": masked_mean(energy, audible, counts.audible_phones),
        }
        if self.sampler is not None:
            # Detached, so that the encoder and the means are learnt as they would be without it.
            departures = departures.detach() * audible[:, None]
            noise, time = batch.noise.split([3, 1], dim=1)
            errors = self.sampler.errors(encoded.detach(), batch.phones, departures, noise, time)
            terms["sampler"] = masked_mean(errors.mean(dim=1), audible, counts.audible_phones)
        return Losses(_LOSS_WEIGHT * sum(terms.values()), terms)  # type: ignore[arg-type]
