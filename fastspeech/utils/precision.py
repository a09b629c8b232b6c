"""One object that owns a precision mode, so that a training loop need not ask which it is in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fastspeech.utils.autocast import CapabilityAutocast
from fastspeech.utils.capability import HALF_TYPES, check_half_type, shortfall
from fastspeech.utils.casting import Model, build_in_half, cast_model_to_half
from fastspeech.utils.master_weights import MasterWeightOptimizer, backward
from fastspeech.utils.tf32 import allow_tf32, borrow_tf32


@dataclass(frozen=True)
class Precision:
    weights: torch.dtype = torch.float32
    loss_scale: float | str = 1.0
    autocast: torch.dtype | None = None
    tf32: bool = False

    def __post_init__(self) -> None:
        if self.weights != torch.float32:
            check_half_type(self.weights)
        if self.autocast:
            check_half_type(self.autocast)
            if self.weights != torch.float32:
                raise ValueError("Autocast is for fp32 weights. Choose it or half weights.")

    @property
    def uses_half(self) -> bool:
        return self.weights != torch.float32 or self.autocast is not None

    def shortfall(self, device: torch.device) -> str | None:
        """What `device` lacks for this mode; `None` if nothing. Half weights work anywhere."""
        reason = shortfall(HALF_TYPES[self.autocast], device) if self.autocast else None
        return reason or (shortfall("tf32", device) if self.tf32 else None)

    def build(self, make: Callable[[], Model], layers: Iterable[type[nn.Module]]) -> Model:
        """A model to load weights into, with `layers` made straight in this mode's type."""
        return (
            make() if self.weights == torch.float32 else build_in_half(make, layers, self.weights)
        )

    def prepare(
        self,
        model: nn.Module,
        layers: Iterable[type[nn.Module]],
        optimizer: torch.optim.Optimizer,
        flat: bool = False,
    ) -> MasterWeightOptimizer:
        """Cast an fp32 model and wrap its optimizer. Masters start from the unrounded weights."""
        return self.prepare_all(model, layers, [optimizer], flat)[0]

    def prepare_all(
        self,
        model: nn.Module,
        layers: Iterable[type[nn.Module]],
        optimizers: Sequence[torch.optim.Optimizer],
        flat: bool = False,
    ) -> list[MasterWeightOptimizer]:
        """As `prepare`, for a model whose parameters are shared out among several optimizers."""
        exact = {parameter: parameter.data for parameter in model.parameters()}
        if self.weights != torch.float32:
            cast_model_to_half(model, layers, self.weights)
        wrapped = [MasterWeightOptimizer(each, self.loss_scale, flat=flat) for each in optimizers]
        for optimizer in wrapped:
            for parameter, value in exact.items():
                optimizer.master(parameter).data.copy_(value)
        return wrapped

    @contextmanager
    def forward(self, device: torch.device) -> Iterator[None]:
        """Run the model and its loss in here."""
        with self.arithmetic(), CapabilityAutocast(bool(self.autocast), self.autocast, device):
            yield

    def backward(self, loss: Tensor, *optimizers: MasterWeightOptimizer, **options: Any) -> None:
        """Give the gradients of `loss` to these optimizers, and to no other parameters."""
        with self.arithmetic():
            backward(loss, *optimizers, **options)

    def step(self, optimizer: MasterWeightOptimizer, clip_norm: float | None = None) -> None:
        """Clip the gradients, update the weights unless they overflowed, and discard them."""
        if clip_norm is not None:
            optimizer.clip_grad_norm_(clip_norm)
        optimizer.step()
        optimizer.zero_grad()

    @contextmanager
    def inference(self, device: torch.device) -> Iterator[None]:
        """As `forward`, with no gradients, for a model that shares its process with others.

        On a CPU it changes no setting of the process. On a GPU, threads take turns with TF32.
        """
        with (
            borrow_tf32(self.tf32) if device.type == "cuda" else nullcontext(),
            CapabilityAutocast(bool(self.autocast), self.autocast, device),
            torch.inference_mode(),
        ):
            yield

    def arithmetic(self) -> AbstractContextManager[None]:
        """It keeps fp32 from silently becoming TF32, round a backward pass of the caller's own."""
        return allow_tf32(self.tf32)
