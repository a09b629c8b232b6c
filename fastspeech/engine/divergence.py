"""Stopping a run that has diverged, and naming the first layer that gives NaN or infinity."""

import logging
import math
from functools import partial

import torch
from torch import Tensor

from fastspeech.engine.loader import Cursor, Loader
from fastspeech.engine.phase import PhaseState
from fastspeech.engine.trainer import Trainer
from fastspeech.errors import TrainingError
from fastspeech.utils import first_fault

log = logging.getLogger(__name__)

_MAX_SKIPPED_STEPS = 30  # more than it takes the largest loss scale to fall to 1
_REPLAYED_STEPS = 3


class DivergenceDetector:
    """Checks on one phase that raise `TrainingError` for endless overflow or a non-finite loss."""

    def __init__(self, trainer: Trainer, phase: PhaseState, loader: Loader) -> None:
        self._trainer, self._phase, self._loader = trainer, phase, loader
        self._applied, self._scale = self._counters().tolist()
        # A step is identified by the cursor at its start.
        self._unread: list[tuple[Cursor, Tensor]] = []  # steps with their counters, on the device
        self._skipped: list[Cursor] = []  # the steps since the last applied one
        self._last = Cursor()

    def record(self, start: Cursor) -> None:
        """Queue the counters of the step that began at `start`, without waiting for the device."""
        self._unread.append((start, self._counters()))
        self._last = start

    def check(self, step: int) -> None:
        """Read the queued counters. Raise on a collapsed loss scale or too many skipped steps."""
        starts, counters = zip(*self._unread, strict=True)
        self._unread, dynamic = [], self._phase.optimizer.scale.dynamic
        for start, (applied, scale) in zip(starts, torch.stack(counters).tolist(), strict=True):
            self._skipped = [] if applied > self._applied else [*self._skipped, start]
            if self._skipped and dynamic and scale == self._scale:  # the scale is at its floor
                raise self._diagnose(f"The loss scale had collapsed to {scale:g} by step {step}")
            if len(self._skipped) >= _MAX_SKIPPED_STEPS:
                raise self._diagnose(
                    f"{len(self._skipped)} steps in a row overflowed by step {step}"
                )
            self._applied, self._scale = applied, scale

    def check_before_saving(self, step: int, validation_loss: float | None) -> None:
        """Raise if the weights give a non-finite training loss, to keep the last good checkpoint.

        A finite `validation_loss` is taken as proof, and saves the forward pass.
        """
        if validation_loss is not None and math.isfinite(validation_loss):
            return
        with torch.no_grad(), self._trainer.evaluating():
            batch = self._loader.replay(self._last)[0]
            finite = self._trainer.scaled_loss(self._phase, batch).isfinite()
        if not finite:
            self._skipped.append(self._last)
            raise self._diagnose(f"The loss is not finite at step {step}")
        if validation_loss is not None:
            log.warning(f"The validation loss is not finite at step {step}, though training's is.")

    def _counters(self) -> Tensor:
        optimizer = self._phase.optimizer
        return torch.stack([optimizer.applied_steps.double(), optimizer.scale.value.double()])

    def _diagnose(self, symptom: str) -> TrainingError:
        """Replay the last skipped steps to find the faulty layer, and return the error to raise."""
        trainer, precision, place = self._trainer, self._trainer.precision, None
        with precision.arithmetic():
            for start in self._skipped[-_REPLAYED_STEPS:]:
                for batch in self._loader.replay(start):
                    loss = partial(trainer.scaled_loss, self._phase, batch)
                    place = place or first_fault(trainer.model, loss)
        if len(trainer.phases) > 1:
            symptom += f", in the phase {self._phase.name}"
        cause = (
            f"NaN or infinity first appears in {place}"
            if place
            else "No layer gave NaN or infinity when those batches were tried again"
        )
        remedy = "Lower train.learning_rate"
        if torch.float16 in (precision.weights, precision.autocast):
            remedy += ", or use precision=bf16_master or fp32"
            if precision.loss_scale != "dynamic":
                remedy += ", or precision.loss_scale=dynamic"
        return TrainingError(
            f"{symptom}. {cause}.\n{remedy}. The last good checkpoint, if there is one, is kept."
        )
