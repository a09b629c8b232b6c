"""The later part of a run, in which a discriminator takes the blur out of the head's spectra."""

import torch
from torch import Tensor, nn

from fastspeech.config import ScheduleConfig
from fastspeech.engine import Phase
from fastspeech.engine.optim.adamw import adamw
from fastspeech.engine.task import Tensors
from fastspeech.model.batch import Batch
from fastspeech.model.losses import masked_mean

PHASE = "discriminator"
_LEARNING_RATE_SHARE = 2 / 3  # of the model's peak
_BETAS = (0.5, 0.9)
_CLIP_NORM = 5.0


def discriminator_phase(
    discriminator: nn.Module, train: ScheduleConfig, device: torch.device
) -> Phase:
    """Return the phase that trains the discriminator on the `predicted` and `true` outputs."""

    def loss(batch: Batch, outputs: Tensors) -> Tensors:
        mask = batch.frames.packing.mask
        is_real = torch.cat([torch.ones_like(mask), torch.zeros_like(mask)]).float()[:, None]
        both, mask = torch.cat([outputs["true"], outputs["predicted"]]), mask.repeat(2)
        errors = discriminator(both, mask, is_real)
        return {"loss": masked_mean(errors, mask, batch.counts().frames)}

    groups = [{"params": list(discriminator.parameters())}]
    rate = _LEARNING_RATE_SHARE * train.learning_rate
    optimizer = adamw(groups, device, lr=rate, betas=_BETAS, weight_decay=0.01)
    return Phase(PHASE, optimizer, loss, clip_norm=_CLIP_NORM, start=train.adversarial_from)


def generator_loss(discriminator: nn.Module, predicted: Tensor, batch: Batch) -> Tensor:
    """Return how far the discriminator is from taking the predicted spectra for a recording's."""
    mask = batch.frames.packing.mask
    # Detached, or its layers would work out gradients that this phase does not use.
    fixed = {name: weight.detach() for name, weight in discriminator.named_parameters()}
    errors = torch.func.functional_call(discriminator, fixed, (predicted, mask, 1.0))
    return masked_mean(errors, mask, batch.counts().frames)
