"""Flow matching (Lipman and others, 2023) on what the variance adaptor's regression leaves over.

Regression predicts the mean of all the ways to say a sentence, which is flat. The sampler turns
noise into one reading's departures from that mean.
"""

import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.ops import FusedGRU, Linear, Packing
from fastspeech.ops.gru import run_together

VARIANCES = 3  # log(1 + frames), pitch and energy
_STEPS = 2  # of the midpoint method; as many evaluations of Euler's lose a quarter of the spread
_SPREADS = (0.35, 0.7, 0.5)  # about how far each is from its mean
# How much of each departure is spoken. Those of durations are in part the aligner's errors, and
# cost words. Those of pitch are smaller on the training sentences than on new ones.
_SHARES = (0.3, 1.2, 0.5)
_MAX_SPREADS = 3.5  # what lies further is mostly an error of the aligner or the pitch tracker


class ProsodySampler(nn.Module):
    """A bidirectional GRU, which gives the velocity of the flow from noise to departures."""

    spreads: Tensor
    shares: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.predictor_width
        self.context = Linear(config.width, width)
        self.state = Linear(2 * VARIANCES + 1, width)
        self.gru = FusedGRU(width, width, bidirectional=True)
        self.out = Linear(2 * width, VARIANCES)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)
        self.register_buffer("spreads", torch.tensor(_SPREADS, device="cpu"), persistent=False)
        self.register_buffer("shares", torch.tensor(_SHARES, device="cpu"), persistent=False)

    def errors(
        self, encoded: Tensor, phones: Packing, departures: Tensor, noise: Tensor, time: Tensor
    ) -> Tensor:
        """Return the velocity's `[phone rows, 3]` squared errors, at `[phone rows, 1]` times."""
        target = (departures / self.spreads).clamp(-_MAX_SPREADS, _MAX_SPREADS)
        state = noise + time * (target - noise)
        velocity = self._velocity(self.context(encoded), phones, state, time)
        return (velocity - (target - noise)).square()

    def forward(self, encoded: Tensor, phones: Packing, noise: Tensor) -> Tensor:
        """Return the `[phone rows, 3]` departures to which this noise flows."""
        context, state = self.context(encoded), noise
        for step in range(_STEPS):
            time = torch.full_like(state[:, :1], step / _STEPS)
            middle = state + self._velocity(context, phones, state, time) / (2 * _STEPS)
            state = state + self._velocity(context, phones, middle, time + 0.5 / _STEPS) / _STEPS
        return state.clamp(-_MAX_SPREADS, _MAX_SPREADS) * self.spreads * self.shares

    def _velocity(self, context: Tensor, phones: Packing, state: Tensor, time: Tensor) -> Tensor:
        # Were the departures independent and normal, this would be the whole velocity.
        variance = time.square() + (1 - time).square()
        normal = (2 * time - 1) / variance * state
        inputs = torch.cat([state, state * time / variance, 2 * time - 1], dim=1)
        hidden = run_together([self.gru], (context + self.state(inputs)).float(), phones)[:, 0]
        return normal + self.out(hidden).float()
