"""A precision mode as one object, so that a training loop is the same in every mode."""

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
from fastspeech.utils.tf32 import allow_tf32, allow_tf32_exclusively


@dataclass(frozen=True)
class Precision:
    """A precision mode: fp32, TF32, autocast, or half weights with fp32 masters.

    Args:
        weights: The dtype in which the chosen layers store their weights.
        loss_scale: A positive number, or "dynamic". float16 needs a scale, and bfloat16 does not.
        autocast: The half dtype for autocast, or `None`. It needs float32 `weights`.
        tf32: Whether fp32 matrix products and convolutions may use TF32.

    Example:
        precision = Precision(torch.float16, loss_scale="dynamic")
        optimizer = precision.prepare(model, [nn.Linear], torch.optim.AdamW(model.parameters()))
        with precision.forward(device):
            loss = criterion(model(x), y)
        precision.backward(loss, optimizer)
        precision.step(optimizer, clip_norm=1.0)
    """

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
        """Whether the mode has half weights or autocast."""
        return self.weights != torch.float32 or self.autocast is not None

    def shortfall(self, device: torch.device) -> str | None:
        """Return why `device` cannot run this mode, or `None`. Half weights work on any device."""
        reason = shortfall(HALF_TYPES[self.autocast], device) if self.autocast else None
        return reason or (shortfall("tf32", device) if self.tf32 else None)

    def build(self, make: Callable[[], Model], layers: Iterable[type[nn.Module]]) -> Model:
        """Return `make()` with `layers` created in this mode's dtype, to load weights into."""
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
        """Cast an fp32 model for this mode, in place, and return its optimizer wrapped.

        The masters start from the unrounded weights.

        Args:
            model: The model, already on its device.
            layers: The layer classes to store in `weights`, as for `cast_model_to_half`.
            optimizer: Any optimizer over the model's parameters.
            flat: Whether to use flat buffers, as for `MasterWeightOptimizer`.
        """
        return self.prepare_all(model, layers, [optimizer], flat)[0]

    def prepare_all(
        self,
        model: nn.Module,
        layers: Iterable[type[nn.Module]],
        optimizers: Sequence[torch.optim.Optimizer],
        flat: bool = False,
    ) -> list[MasterWeightOptimizer]:
        """Do as `prepare`, for a model whose parameters are divided among several optimizers."""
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
        """Apply this mode's autocast and TF32 settings. Run the model and its loss in the block."""
        with self.arithmetic(), CapabilityAutocast(bool(self.autocast), self.autocast, device):
            yield

    def backward(self, loss: Tensor, *optimizers: MasterWeightOptimizer, **options: Any) -> None:
        """Backpropagate `loss` into the parameters of `optimizers` and no others.

        This is `fastspeech.utils.backward` under the mode's TF32 setting.
        """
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
        """Do as `forward`, in `torch.inference_mode`, for a model that shares its process.

        On a CPU it changes no process-wide setting. On a GPU it sets TF32, so threads take turns.
        """
        with (
            allow_tf32_exclusively(self.tf32) if device.type == "cuda" else nullcontext(),
            CapabilityAutocast(bool(self.autocast), self.autocast, device),
            torch.inference_mode(),
        ):
            yield

    def arithmetic(self) -> AbstractContextManager[None]:
        """Return a context with only this mode's TF32 setting, for a backward pass of your own.

        Outside it, fp32 operations may silently use TF32.
        """
        return allow_tf32(self.tf32)
