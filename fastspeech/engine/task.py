"""The interface between the engine and what it trains: `Task`, `Phase` and `Validation`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fastspeech.common.tensor_file import TensorFile

Batch = Any  # tensors, in any records, dictionaries, lists and tuples
Items = Sequence[int]  # the indices of the examples in one batch
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Phase:
    """One loss and one optimizer within a step. It updates only that optimizer's parameters.

    `loss(batch, outputs)` returns scalars by name. "loss" is minimised, and all are logged. The
    loss may pass through any part of the model. Whatever it puts in `outputs` reaches this batch's
    later phases, detached, so a discriminator need not run its generator again.
    """

    name: str
    optimizer: torch.optim.Optimizer
    loss: Callable[[Batch, Tensors], Tensors]
    schedule: Callable[[Tensor], Tensor] | None = None  # applied updates -> factor of the rate
    clip_norm: float | None = None
    average_steps: float = 0.0  # updates that the artifact's moving average spans; 0 for none
    start: int = 0  # the number of steps that pass before this phase joins


class Audio(NamedTuple):
    """A mono waveform for the loggers, with its sample rate in Hz."""

    samples: np.ndarray  # [samples], from -1 to 1
    rate: int


Media = dict[str, Audio | np.ndarray]  # an array is a `[height, width, 3]` picture


@dataclass(frozen=True)
class Validation:
    """The result of `Task.validate`: losses and media to log, and how to rank the checkpoint."""

    losses: Mapping[str, float] = field(default_factory=dict)
    media: Callable[[], Media] = dict  # called in another thread, so must not use the model
    best_by: str = "loss"  # the key in `losses` that the best checkpoint has lowest
    # Penalises early checkpoints: the share added to that loss, falling to 0 at the last step.
    handicap: float = 0.0


class Task(ABC):
    """A model with its data and losses, for `Run.fit` to train.

    A subclass sets `model` and implements `phases`, `plan` and `batch`. That is enough to train in
    any precision and on several processes. The other methods are optional hooks.
    """

    model: nn.Module  # every network, in fp32; the engine moves and casts it
    half_layers: tuple[type[nn.Module], ...] = (nn.Linear, nn.Conv1d)  # cast in the master modes
    # How a step combines its batches. Use "sum" if each loss is already its share of the step's.
    reduction: Literal["mean", "sum"] = "mean"
    # True if a CPU step is mostly short calls of the native kernels. See `cpu_thread_limit`.
    short_steps = False

    @abstractmethod
    def phases(self) -> Sequence[Phase]:
        """Return the phases of a step, in order. Each sees the updates of the earlier ones."""

    @abstractmethod
    def plan(self, epoch: int) -> Sequence[Items]:
        """Return an epoch's batches. For exact resuming, they must depend on `epoch` alone."""

    @abstractmethod
    def batch(self, items: Items, random: np.random.Generator, step: Sequence[Items]) -> Batch:
        """Build the batch of `items` on the host, drawing any random numbers from `random`.

        `step` has the items of every batch in the same step. For a CUDA graph or `torch.compile`,
        all batches must have the same shapes.
        """

    def begin(self, phases: Collection[str]) -> None:  # noqa: B027
        """Note which phases now run. A loss may change here, since the step is captured anew."""

    def validate(self) -> Validation:
        """Evaluate the model at a checkpoint: in eval mode, the run's precision and `no_grad`."""
        return Validation()

    def artifact(self, weights: Tensors) -> TensorFile:
        """Return the run's product, from the model's fp32 state. Checkpoints contain it too."""
        return TensorFile(weights)

    def scorer(self) -> Callable[[TensorFile, Event], Mapping[str, float]] | None:
        """Return a function for slow scores of each artifact, or `None`.

        The function runs in another thread while training goes on. Its event asks it to stop.
        """
        return None

    def work(self, batches: Sequence[Batch], step: Sequence[Items]) -> Mapping[str, float]:
        """Return a step's amounts of work, to log as rates. "flops" counts only `batches`.

        `batches` are this process's, and `step` has the items of every process's.
        """
        return {"examples": sum(map(len, step))}

    def underflow(
        self, items: Items, weights: Tensors, gradients: Callable[[Batch], Tensors]
    ) -> Mapping[str, float]:
        """Return each layer's share of gradients lost to underflow on `items`, in a half mode.

        `gradients(batch)` gives the half model's gradients. Compare them with the gradients of a
        model that has the fp32 `weights`.
        """
        return {}

    def state_dict(self) -> Tensors:
        """Return any state of the task's own that a resumed run needs."""
        return {}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # noqa: B027
        pass
