"""Muon (Jordan and others, 2024) for hidden matrices, and AdamW for everything else."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.matmul import has_native_products
from fastspeech.ops.native import muon
from fastspeech.utils.tf32 import allow_tf32

_MOMENTUM = 0.95
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 5  # Jordan's, for Newton-Schulz
_ADAMS_SIZE = 0.2  # the usual root mean square of AdamW's update, so that one rate serves both


def orthogonalised(x: Tensor) -> Tensor:
    """`[matrices, rows, columns]`, no taller than wide, with the singular values brought near 1.

    Newton-Schulz steps multiply `x` by polynomials of `x @ x.T`. Their product is built from those
    small square matrices alone, which needs true fp32, and applied once.
    """
    a, b, c = _POLYNOMIAL
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12)
    with allow_tf32(False):
        gram, factors = x @ x.mT, []
        for left in reversed(range(_ITERATIONS)):
            factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
            factor.diagonal(dim1=1, dim2=2).add_(a)
            factors.append(factor)
            gram = factor @ gram @ factor if left else gram
        return reduce(lambda product, factor: factor @ product, factors) @ x


def _as_wide(weight: Tensor) -> Tensor:
    """A `[short side, taps, long side]` view of a matrix, or of a convolution's `[taps, i, o]`."""
    taps = weight.detach().view(-1, *weight.shape[-2:])
    return taps.permute((1, 0, 2) if taps.shape[1] <= taps.shape[2] else (2, 0, 1))


class MuonAdamW(torch.optim.AdamW):
    """Groups marked `muon` keep only `exp_avg`. Like fused AdamW, it skips on the device."""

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
        taken, gradients = 1 - vars(self).get("found_inf", 0.0), [w.grad for w in weights]
        if all(map(muon.suits, [*weights, *gradients])) and has_native_products(weights[0]):
            parts = rate * _ADAMS_SIZE, rate * decay, taken
            factors = torch.stack([torch.as_tensor(part, dtype=torch.float64) for part in parts])
            momenta = [self.state[weight]["exp_avg"] for weight in weights]
            muon.muon_(weights, momenta, gradients, factors, _MOMENTUM, _POLYNOMIAL, _ITERATIONS)
            return
        alike = defaultdict(list)
        for weight in weights:
            alike[_as_wide(weight).shape].append(weight)
        for same_shape in alike.values():
            self._step_alike(same_shape, rate, decay, taken)

    def _step_alike(self, weights: list[Any], rate: Tensor, decay: float, taken: Tensor) -> None:
        momenta = [_as_wide(self.state[weight]["exp_avg"]) for weight in weights]
        gradients = torch.stack([_as_wide(weight.grad) for weight in weights]).nan_to_num_(0, 0, 0)
        for momentum, gradient in zip(momenta, gradients, strict=True):
            momentum.lerp_(gradient, (1 - _MOMENTUM) * taken)
            gradient.mul_(taken).lerp_(momentum, _MOMENTUM)  # Nesterov's look ahead
        updates = orthogonalised(gradients.flatten(2))
        updates.mul_(rate * taken * _ADAMS_SIZE * updates.shape[2] ** 0.5)
        shrink = 1 - rate * taken * decay
        for weight, update in zip(weights, updates.view_as(gradients), strict=True):
            _as_wide(weight).mul_(shrink).sub_(update)
