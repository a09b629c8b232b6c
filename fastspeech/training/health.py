"""Watching a run's numbers: what underflows, and where NaN or infinity first appears."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from itertools import chain

import torch
from torch import Tensor

from fastspeech.errors import TrainingError
from fastspeech.training.dataset import Dataset
from fastspeech.training.learner import Learner
from fastspeech.utils import Precision, first_fault, underflow_shares
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_HOPELESS_STEPS = 30  # more than it takes the largest loss scale to fall to 1
_RETRIED_STEPS = 3

Plan = tuple[Sequence[int], ...]  # the clips of each batch of a step


def measure_underflow(
    learner: Learner, voice: VoiceFile, data: Dataset, clips: Sequence[int]
) -> dict[str, float]:
    """Each layer's share of gradients lost on one batch, against `voice`'s fp32 weights."""
    if not learner.precision.uses_half:
        return {}
    names, parameters = zip(*learner.model.named_parameters(), strict=True)
    learner.model.eval()  # no dropout, so both models compute one thing and no random state moves
    try:
        with learner.precision.arithmetic():
            grads = torch.autograd.grad(learner.scaled_loss(data.batch(clips)), parameters)
    finally:
        learner.model.train()
    exact = voice.load_model().eval().to(learner.device)
    exact.detail_weight = learner.model.detail_weight
    with Precision().arithmetic():
        for clip in clips:  # one at a time, since the batch may fit in memory only as halves
            exact.losses(data.batch([clip]).to(learner.device)).total.backward()
    expected = {name: p.grad for name, p in exact.named_parameters() if p.grad is not None}
    return underflow_shares(dict(zip(names, grads, strict=True)), expected)


class DivergenceWatch:
    """Stops a run that has stopped learning, and names the first layer at fault."""

    def __init__(self, learner: Learner, data: Dataset) -> None:
        self._learner, self._data = learner, data
        self._applied = int(learner.optimizer.applied_steps)
        self._scale = float(learner.optimizer.scale.value)
        self._unread: list[tuple[Plan, Tensor]] = []
        self._skipped: list[Plan] = []  # the steps since the last that was applied
        self._last: Plan = ()

    def record(self, *plan: Sequence[int]) -> None:
        """Call after each step. It does not wait for the device."""
        optimizer = self._learner.optimizer
        counters = torch.stack([optimizer.applied_steps.double(), optimizer.scale.value.double()])
        self._unread.append((plan, counters))
        self._last = plan

    def check(self, step: int) -> None:
        scale = self._learner.optimizer.scale
        plans, counters = zip(*self._unread, strict=True)
        self._unread = []
        for plan, (applied, value) in zip(plans, torch.stack(counters).tolist(), strict=True):
            self._skipped = [] if applied > self._applied else [*self._skipped, plan]
            if self._skipped and scale.dynamic and value == self._scale:  # it can fall no further
                raise self._stop(f"The loss scale had collapsed to {value:g} by step {step}")
            if len(self._skipped) >= _HOPELESS_STEPS:
                raise self._stop(f"{len(self._skipped)} steps in a row overflowed by step {step}")
            self._applied, self._scale = applied, value

    def check_before_saving(self, step: int, validation_loss: float) -> None:
        """Weights that give NaN must not take the place of a good checkpoint."""
        if math.isfinite(validation_loss):
            return
        with torch.no_grad():
            if not self._learner.scaled_loss(self._data.batch(self._last[0])).isfinite():
                self._skipped.append(self._last)
                raise self._stop(f"The loss is not finite at step {step}")
        log.warning(f"The validation loss is not finite at step {step}, though training's is.")

    def _stop(self, symptom: str) -> TrainingError:
        learner, place = self._learner, None
        with learner.precision.arithmetic():
            for clips in chain(*self._skipped[-_RETRIED_STEPS:]):
                loss = partial(learner.scaled_loss, self._data.batch(clips))
                place = place or first_fault(learner.model, loss)
        cause = (
            f"NaN or infinity first appears in {place}"
            if place
            else "No layer gave NaN or infinity when those batches were tried again"
        )
        remedy = "Lower train.learning_rate"
        if torch.float16 in (learner.precision.weights, learner.precision.autocast):
            remedy += ", or use precision=bf16_master or fp32"
            if not learner.optimizer.scale.dynamic:
                remedy += ", or precision.loss_scale=dynamic"
        return TrainingError(
            f"{symptom}. {cause}.\n{remedy}. The last good checkpoint, if there is one, is kept."
        )
