"""One training step: forward, backward, gradient sync and update, for each phase."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastspeech.engine.distributed.grad_sync import GradSync
from fastspeech.engine.distributed.group import Group
from fastspeech.engine.phase import PhaseState
from fastspeech.engine.state import OptimizerState, Stateful, Weights, masters_by_name
from fastspeech.engine.task import Batch, Task, Tensors
from fastspeech.ops import ZMDropout
from fastspeech.ops.record import to_device
from fastspeech.ops.seeds import seed_pool
from fastspeech.ops.tracing import named_range
from fastspeech.utils import Precision
from fastspeech.utils.master_weights import scaled_backward


class Passes(NamedTuple):
    """A phase's forward-backward pass and its update, in eager, compiled or graphed form.

    Neither contains a collective, so one process may fall back to the eager forms alone.
    """

    forward_backward: Callable[[Batch, Tensors], tuple[Tensors, Tensors]]
    update: Callable[[], None]
    bucket_events: Sequence[Any] = ()  # recorded in a CUDA graph as each bucket becomes complete


class Trainer:
    """A task's model and optimizers on a device, and the step that trains them.

    `all_phases` has every phase. `phases` has those that have started, and `passes` runs them.
    """

    def __init__(self, task: Task, precision: Precision, device: torch.device) -> None:
        """Move the task's model to `device` and cast it for `precision`, in place."""
        self.task, self.precision, self.device = task, precision, device
        self.model, declared = task.model.to(device).train(), task.phases()
        plain = [phase.optimizer for phase in declared]
        optimizers = precision.prepare_all(self.model, task.half_layers, plain, flat=True)
        self.all_phases = [
            PhaseState(phase, optimizer, masters_by_name(self.model, optimizer))
            for phase, optimizer in zip(declared, optimizers, strict=True)
        ]
        _check_phases(self.all_phases)
        self.weights = Weights(self.model, optimizers)
        # Without ZMDropout no seeds are drawn, so a task's random numbers match a plain loop's.
        self._has_dropout = any(isinstance(layer, ZMDropout) for layer in self.model.modules())
        self.begin(0)

    def connect(self, group: Group) -> None:
        """Set up gradient sync with `group`. Capture any CUDA graph after this."""
        if group.size == 1:
            return
        for phase in self.all_phases:
            phase.grad_sync = phase.grad_sync or GradSync(phase.optimizer.flat_buffers(), group)

    def begin(self, step: int) -> None:
        """Activate, in eager form, the phases that run once `step` steps have been taken."""
        self.phases = [phase for phase in self.all_phases if phase.start <= step]
        self.task.begin([phase.name for phase in self.phases])
        self.passes = [
            Passes(partial(self.forward_backward, phase), partial(self.update, phase))
            for phase in self.phases
        ]

    def step(
        self, batches: Sequence[Batch], seeds: Sequence[int] = (), group: Group | None = None
    ) -> list[Tensors]:
        """Take one step on this process's batches, and return each phase's losses.

        Gradients accumulate over `batches` and over `group`. `seeds` has torch's seed for each
        batch. Nothing here waits for the device.
        """
        outputs: list[Tensors] = [{} for _ in batches]
        reported = []
        if group:
            self.connect(group)
        for number, (phase, passes) in enumerate(zip(self.phases, self.passes, strict=True)):
            losses = []
            for index, batch in enumerate(batches):
                if seeds:
                    seed_generator(self.device, seeds[index] + number)
                if group and phase.grad_sync and index == len(batches) - 1:
                    reducing = phase.grad_sync.overlapped(index > 0, passes.bucket_events)
                else:
                    reducing = phase.accumulating(index > 0)
                with reducing:
                    found, outputs[index] = passes.forward_backward(batch, outputs[index])
                losses.append(found)
            reported.append(self._reduce(phase.gradients, losses, group))
            passes.update()
        return reported

    def forward_backward(
        self, phase: PhaseState, batch: Batch, outputs: Tensors
    ) -> tuple[Tensors, Tensors]:
        """Run forward and backward into `phase.gradients`. Return the losses and the outputs."""
        batch, outputs = self._on_device(batch), dict(outputs)
        seeds = seed_pool(self.device) if self._has_dropout else nullcontext()
        with named_range("forward", self.device), self.precision.forward(self.device), seeds:
            losses = phase.loss(batch, outputs)
        with named_range("backward", self.device), self.precision.arithmetic():
            scaled_backward(losses["loss"], phase.optimizer)
        phase.optimizer.zero_grad()  # a replayed graph runs no Python, so leave no state there
        return _detached(losses), _detached(outputs)

    def update(self, phase: PhaseState) -> None:
        """Apply `phase.gradients` at the scheduled learning rate, and update the average."""
        with named_range("update", self.device):
            phase.optimizer.use_flat_gradients()
            phase.update_lr()
            self.precision.step(phase.optimizer, phase.clip_norm)
            phase.average.update(phase.optimizer.applied_steps)

    def _on_device(self, batch: Batch) -> Batch:
        return batch if self.device.type == "cpu" else to_device(batch, self.device)

    def _reduce(self, gradients: Tensor, losses: list[Tensors], group: Group | None) -> Tensors:
        """Return the losses of the whole step, and divide the summed `gradients` for a mean.

        The gradients were summed in fp32, so an overflow on one process shows on all of them.
        """
        batches = len(losses) * (group.size if group else 1)
        if batches == 1:
            return losses[0]
        first, *others = (torch.stack([*each.values()]) for each in losses)
        total = sum(others, first)
        if group:
            group.all_reduce(total)
        if self.task.reduction == "mean":
            gradients.div_(batches)
            total.div_(batches)
        return dict(zip(losses[0], total, strict=True))

    def scaled_loss(self, phase: PhaseState, batch: Batch) -> Tensor:
        """Return the phase's loss times its loss scale, changing no weight or gradient."""
        batch, outputs = self._on_device(batch), Tensors()
        with self.precision.forward(self.device):
            for earlier in self.phases[: self.phases.index(phase)]:
                with torch.no_grad():
                    earlier.loss(batch, outputs)
            return phase.loss(batch, outputs)["loss"].float() * phase.optimizer.scale.value

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        self.model.eval()
        try:
            yield
        finally:
            self.model.train()

    def parts(self) -> dict[str, Stateful]:
        """Return the parts of the model's and optimizers' state, by their names in a checkpoint."""
        parts: dict[str, Stateful] = {"weights": self.weights}
        for phase in self.all_phases:
            parts[f"{phase.name}.optimizer"] = OptimizerState(phase.optimizer, phase.masters)
            parts[f"{phase.name}.loss_scale"] = phase.optimizer.scale
            parts[f"{phase.name}.average"] = phase.average
        return parts

    def averaged_weights(self) -> Tensors:
        """Return the model's fp32 state dict, with each phase's moving average in place."""
        weights = self.weights.state_dict()
        for phase in self.all_phases:
            weights |= phase.average.state_dict()
        return weights


def seed_generator(device: torch.device, seed: int) -> None:
    """Seed the device's default generator, which a CUDA graph also reads at each replay."""
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


def _detached(tensors: Tensors) -> Tensors:
    return {name: tensor.detach() for name, tensor in tensors.items()}


def _check_phases(phases: Sequence[PhaseState]) -> None:
    names = [phase.name for phase in phases]
    owned = [name for phase in phases for name in phase.masters]
    if not names or len(set(names)) < len(names) or len(set(owned)) < len(owned):
        raise ValueError("A task needs phases, each with a name and parameters of its own.")
    if phases[0].start:
        raise ValueError("A task's first phase must start with the run.")
