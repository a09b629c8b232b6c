"""What the engine asks of the thing that it trains."""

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
    """One update within a step, of the parameters that `optimizer` has and of no others.

    `loss(batch, outputs)` gives scalars by name. "loss" is minimised, and all are logged. It may
    pass through any part of the model. What it puts in `outputs` reaches this batch's later
    phases, detached: a discriminator need not run its generator again.
    """

    name: str
    optimizer: torch.optim.Optimizer
    loss: Callable[[Batch, Tensors], Tensors]
    schedule: Callable[[Tensor], Tensor] | None = None  # applied updates -> factor of the rate
    clip_norm: float | None = None
    average_steps: float = 0.0  # updates that the artifact's moving average spans; 0 for none
    start: int = 0  # the number of steps that pass before this phase joins


class Audio(NamedTuple):
    samples: np.ndarray  # [samples], from -1 to 1
    rate: int


Media = dict[str, Audio | np.ndarray]  # an array is a `[height, width, 3]` picture


@dataclass(frozen=True)
class Validation:
    losses: Mapping[str, float] = field(default_factory=dict)
    media: Callable[[], Media] = dict  # called in another thread, so must not use the model
    best_by: str = "loss"  # the key in `losses` that the best checkpoint has lowest
    # Penalises early checkpoints: the share added to that loss, falling to 0 at the last step.
    handicap: float = 0.0


class Task(ABC):
    """The first three methods are enough to train, in any precision and on several processes."""

    model: nn.Module  # every network, in fp32; the engine moves and casts it
    half_layers: tuple[type[nn.Module], ...] = (nn.Linear, nn.Conv1d)  # cast in the master modes
    # How a step combines its batches. Use "sum" if each loss is already its share of the step's.
    reduction: Literal["mean", "sum"] = "mean"
    # True if a CPU step is mostly short calls of the native kernels. See `cpu_thread_limit`.
    short_steps = False

    @abstractmethod
    def phases(self) -> Sequence[Phase]:
        """In their order. Each sees the updates of those before it."""

    @abstractmethod
    def plan(self, epoch: int) -> Sequence[Items]:
        """An epoch's batches. It must follow from `epoch` alone, for resuming to be exact."""

    @abstractmethod
    def batch(self, items: Items, random: np.random.Generator, step: Sequence[Items]) -> Batch:
        """On the host, with any chance from `random`. `step` is all the batches of its step.

        For a CUDA graph or `torch.compile`, every batch must have the same shapes.
        """

    def begin(self, phases: Collection[str]) -> None:  # noqa: B027
        """These phases run from now on. A loss may change here, since the step is captured anew."""

    def validate(self) -> Validation:
        """Called at each checkpoint: in eval mode, in the run's precision, with no gradients."""
        return Validation()

    def artifact(self, weights: Tensors) -> TensorFile:
        """What a run is for, from the model's state in fp32. Each checkpoint holds it too."""
        return TensorFile(weights)

    def scorer(self) -> Callable[[TensorFile, Event], Mapping[str, float]] | None:
        """Slow scores of each artifact, worked out beside training. The event asks it to stop."""
        return None

    def work(self, batches: Sequence[Batch], step: Sequence[Items]) -> Mapping[str, float]:
        """Amounts to log as rates. "flops" is of `batches`, which are this process's."""
        return {"examples": sum(map(len, step))}

    def underflow(
        self, items: Items, weights: Tensors, gradients: Callable[[Batch], Tensors]
    ) -> Mapping[str, float]:
        """In a half mode, the share of each layer's `gradients` that fp32 `weights` would keep."""
        return {}

    def state_dict(self) -> Tensors:
        """Whatever else a resumed run needs."""
        return {}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # noqa: B027
        pass
