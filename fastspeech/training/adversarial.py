"""The later part of a run, in which a discriminator takes the blur out of the envelopes."""

import torch
from torch import Tensor

from fastspeech.config import ScheduleConfig
from fastspeech.engine import Phase
from fastspeech.engine.optim.adamw import adamw
from fastspeech.engine.task import Tensors
from fastspeech.model import Batch
from fastspeech.model.acoustic import mean
from fastspeech.model.discriminator import Discriminator
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.training.validation import named

PHASE = "discriminator"
_SHARE_OF_RATE, _BETAS, _CLIP_NORM = 2 / 3, (0.5, 0.9), 5.0  # the share is of the model's peak


class Adversary:
    def __init__(self, model: SourceFilterFastSpeech, train: ScheduleConfig) -> None:
        self._model, self._train = model, train
        self.discriminator = Discriminator(model.symbol.embedding_dim)

    def phase(self, device: torch.device) -> Phase:
        groups = [{"params": list(self.discriminator.parameters())}]
        rate = _SHARE_OF_RATE * self._train.learning_rate
        optimizer = adamw(groups, device, lr=rate, betas=_BETAS, weight_decay=0.01)
        start = self._train.adversarial_from
        return Phase(PHASE, optimizer, self._discriminator_loss, clip_norm=_CLIP_NORM, start=start)

    def generator_loss(self, batch: Batch, outputs: Tensors) -> Tensors:
        losses, predicted, true = self._model.losses_and_envelopes(batch)
        outputs["predicted"], outputs["true"] = predicted, true  # torch 2.6 cannot compile |=
        keep = batch.frames.packing.mask
        # Detached, or its layers would work out gradients that this phase does not use.
        fixed = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        misses = torch.func.functional_call(self.discriminator, fixed, (predicted, keep, 1.0))
        fooling = mean(misses, keep, _frames(batch))
        total = losses.total + self._train.adversarial_weight * fooling
        return {**named(losses), "loss": total, "adversarial_loss": fooling}

    def _discriminator_loss(self, batch: Batch, outputs: Tensors) -> Tensors:
        keep = batch.frames.packing.mask
        is_real = torch.cat([torch.ones_like(keep), torch.zeros_like(keep)]).float()[:, None]
        both, keep = torch.cat([outputs["true"], outputs["predicted"]]), keep.repeat(2)
        return {"loss": mean(self.discriminator(both, keep, is_real), keep, _frames(batch))}


def _frames(batch: Batch) -> Tensor:
    """Of the batch's whole step."""
    return batch.frames.packing.mask.sum() if batch.counts is None else batch.counts[0]
