"""Muon (Jordan and others, 2024) for hidden matrices, and AdamW for everything else."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.products import bmm
from fastspeech.utils.tf32 import allow_tf32

_MOMENTUM = 0.95
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 5  # Jordan's, for Newton-Schulz
_ADAMS_SIZE = 0.2  # the usual root mean square of AdamW's update, so that one rate serves both


def orthogonalised(x: Tensor) -> Tensor:
    """`[matrices, rows, columns]`, no taller than wide, with the singular values brought near 1.

    Newton-Schulz steps multiply `x` by polynomials of `x @ x.T`. Their product is built from those
    small square matrices alone, which needs true fp32, and applied once. The result lies in memory
    as `x` does.
    """
    a, b, c = _POLYNOMIAL
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12)
    with allow_tf32(False):
        gram, factors = bmm(x, x.mT), []
        for left in reversed(range(_ITERATIONS)):
            factor = bmm(gram, gram).mul_(c).add_(gram, alpha=b)
            factor.diagonal(dim1=1, dim2=2).add_(a)
            factors.append(factor)
            gram = bmm(bmm(factor, gram), factor) if left else gram
        whole = reduce(lambda product, factor: bmm(factor, product), factors)
        return bmm(whole, x) if x.is_contiguous() else bmm(x.mT, whole.mT).mT


def _as_wide(weights: Tensor) -> Tensor:
    """A `[weights, short side, taps, long side]` view of matrices, or of `[taps, i, o]` each."""
    taps = weights.view(len(weights), -1, *weights.shape[-2:])
    return taps.permute((0, 2, 1, 3) if taps.shape[2] <= taps.shape[3] else (0, 3, 1, 2))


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
            if group.get("muon"):
                alike = defaultdict(list)
                for weight in group["params"]:
                    if not self.state[weight]:
                        self.state[weight]["exp_avg"] = torch.zeros_like(weight)
                    alike[weight.shape].append(weight)
                for weights in alike.values():
                    self._step_alike(weights, group["lr"], group["weight_decay"])
        return loss

    def _step_alike(self, weights: list[Any], rate: Tensor, decay: float) -> None:
        taken = 1 - vars(self).get("found_inf", 0.0)
        gradients = torch.stack([weight.grad for weight in weights]).nan_to_num_(0, 0, 0)
        share = (1 - _MOMENTUM) * taken
        for weight, gradient in zip(weights, gradients, strict=True):
            momentum = self.state[weight]["exp_avg"].lerp_(gradient, share)
            gradient.mul_(taken).lerp_(momentum, _MOMENTUM)  # Nesterov's look ahead
        wide = _as_wide(gradients)
        updates = orthogonalised(wide.flatten(2))
        size = rate * taken * _ADAMS_SIZE * updates.shape[2] ** 0.5
        torch.mul(updates.view_as(wide), size, out=wide)  # back in the weights' own layout
        shrink = 1 - rate * taken * decay
        for weight, update in zip(weights, gradients, strict=True):
            weight.mul_(shrink).sub_(update)
