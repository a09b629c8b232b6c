"""Muon (Jordan and others, 2024) for hidden matrices, and AdamW for everything else."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.matmul import uses_native_matmul
from fastspeech.ops.native import muon
from fastspeech.utils.tf32 import allow_tf32

_MOMENTUM = 0.95
_NS_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan's, for the Newton-Schulz iteration
_NS_STEPS = 5
_ADAMW_UPDATE_RMS = 0.2  # Muon's update is scaled to this, so that one learning rate serves both


def orthogonalised(x: Tensor) -> Tensor:
    """Return `x` with each matrix's singular values brought near 1, by Newton-Schulz iteration.

    `x` is `[matrices, rows, columns]`, with no more rows than columns. Each iteration multiplies
    `x` by a polynomial of `x @ x.T`. Their product is built from those small square matrices alone,
    which needs true fp32, and is applied once.
    """
    a, b, c = _NS_COEFFICIENTS
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12)
    with allow_tf32(False):
        gram, factors = x @ x.mT, []
        for remaining in reversed(range(_NS_STEPS)):
            factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
            factor.diagonal(dim1=1, dim2=2).add_(a)
            factors.append(factor)
            gram = factor @ gram @ factor if remaining else gram
        return reduce(lambda product, factor: factor @ product, factors) @ x


def _as_wide(weight: Tensor) -> Tensor:
    """View a matrix, or a convolution's `[taps, in, out]`, as `[short side, taps, long side]`."""
    taps = weight.detach().view(-1, *weight.shape[-2:])
    return taps.permute((1, 0, 2) if taps.shape[1] <= taps.shape[2] else (2, 0, 1))


class MuonAdamW(torch.optim.AdamW):
    """AdamW that steps the groups with `"muon": True` by Muon, whose only state is `exp_avg`.

    Like fused AdamW, it reads `found_inf` on the device to skip a step that overflowed.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group.get("muon")]
        try:
            loss = super().step(closure)
        finally:
            self.param_groups = groups
        for group in groups:
            if group.get("muon") and (weights := group["params"]):
                for weight in weights:
                    if not self.state[weight]:
                        self.state[weight]["exp_avg"] = torch.zeros_like(weight)
                self._step_muon(weights, group["lr"], group["weight_decay"])
        return loss

    def _step_muon(self, weights: list[Any], rate: Tensor, decay: float) -> None:
        # Zero on an overflow. Multiplying by it skips the update without waiting for the device.
        applied = 1 - vars(self).get("found_inf", 0.0)
        gradients = [weight.grad for weight in weights]
        if all(map(muon.supports, [*weights, *gradients])) and uses_native_matmul(weights[0]):
            parts = rate * _ADAMW_UPDATE_RMS, rate * decay, applied
            factors = torch.stack([torch.as_tensor(part, dtype=torch.float64) for part in parts])
            momenta = [self.state[weight]["exp_avg"] for weight in weights]
            muon.muon_(weights, momenta, gradients, factors, _MOMENTUM, _NS_COEFFICIENTS, _NS_STEPS)
            return
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[_as_wide(weight).shape].append(weight)
        for same_shape in by_shape.values():
            self._step_same_shape(same_shape, rate, decay, applied)

    def _step_same_shape(
        self, weights: list[Any], rate: Tensor, decay: float, applied: Tensor
    ) -> None:
        momenta = [_as_wide(self.state[weight]["exp_avg"]) for weight in weights]
        gradients = torch.stack([_as_wide(weight.grad) for weight in weights]).nan_to_num_(0, 0, 0)
        for momentum, gradient in zip(momenta, gradients, strict=True):
            momentum.lerp_(gradient, (1 - _MOMENTUM) * applied)
            gradient.mul_(applied).lerp_(momentum, _MOMENTUM)  # Nesterov's look ahead
        updates = orthogonalised(gradients.flatten(2))
        updates.mul_(rate * applied * _ADAMW_UPDATE_RMS * updates.shape[2] ** 0.5)
        shrink = 1 - rate * applied * decay
        for weight, update in zip(weights, updates.view_as(gradients), strict=True):
            _as_wide(weight).mul_(shrink).sub_(update)
