"""The training state of one phase."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastspeech.engine.distributed.grad_sync import GradSync
from fastspeech.engine.state import WeightAverage
from fastspeech.engine.task import Phase, Tensors
from fastspeech.utils import MasterWeightOptimizer


class PhaseState:
    """A `Phase` in training: its optimizer over fp32 masters, gradients, schedule and average."""

    def __init__(self, phase: Phase, optimizer: MasterWeightOptimizer, masters: Tensors) -> None:
        self.name, self.loss, self.clip_norm = phase.name, phase.loss, phase.clip_norm
        self.optimizer, self.masters, self.start = optimizer, masters, phase.start
        self.gradients = optimizer.flat_gradients()
        self.average = WeightAverage(masters, phase.average_steps)
        self.grad_sync: GradSync | None = None  # set only with several processes
        self._schedule = phase.schedule
        self._peak_rates = [float(group["lr"]) for group in optimizer.param_groups]
        if phase.schedule:  # a rate on the device can be set with no synchronisation
            for group in optimizer.param_groups:
                group["lr"] = self.gradients.new_zeros(())

    def update_lr(self) -> None:
        """Set the learning rates from the schedule. Steps skipped for an overflow do not count."""
        if self._schedule:
            factor = self._schedule(self.optimizer.applied_steps)
            for group, peak in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
                group["lr"].copy_(peak * factor)

    @contextmanager
    def accumulating(self, enabled: bool) -> Iterator[None]:
        """If `enabled`, add the current gradients to those with which the block overwrites them."""
        earlier = self.gradients.clone() if enabled else None
        yield
        if earlier is not None:
            self.gradients.add_(earlier)

    def status(self, step: int) -> dict[str, float]:
        """Return the learning rate, loss scale and skipped steps. This waits for the device."""
        return {
            "lr": float(self.optimizer.param_groups[0]["lr"]),
            "loss_scale": float(self.optimizer.scale.value),
            "skipped_steps": step - self.start - int(self.optimizer.applied_steps),
        }
