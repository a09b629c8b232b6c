"""Muon's update of fp32 weights on a CPU, in one call."""

import math

import torch
from torch import Tensor

from fastspeech.ops.native.library import call
from fastspeech.ops.native.operators import operator


@operator(
    "muon_(Tensor(a!)[] weights, Tensor(b!)[] momenta, Tensor[] gradients, Tensor factors,"
    " float momentum, float[] polynomial, int iterations) -> ()",
    lambda *_: None,
    ["CPU"],
)
def muon_(
    weights: list[Tensor],
    momenta: list[Tensor],
    gradients: list[Tensor],
    factors: Tensor,
    momentum: float,
    polynomial: list[float],
    iterations: int,
) -> None:
    """Update the weights and their momenta in place.

    `factors` holds the learning rate, the share of each weight that decays, and a flag that is 0 if
    the step is to be skipped.
    """
    rate, decay, taken = factors.tolist()
    triples = list(zip(weights, momenta, gradients, strict=True))
    if not all(supports(x) and x.shape == triple[0].shape for triple in triples for x in triple):
        raise ValueError(
            "Each weight, momentum and gradient must be contiguous fp32 matrices alike."
        )
    if taken:
        addresses = torch.tensor([[x.data_ptr() for x in triple] for triple in triples])
        shapes = torch.tensor([(math.prod(w.shape[:-2]), *w.shape[-2:]) for w in weights])
        a, b, c = polynomial
        settings = momentum, rate, decay, a, b, c, max(iterations, 1)
        call("muon", torch.float32, addresses, shapes, len(triples), *settings)
        torch.autograd.graph.increment_version([*weights, *momenta])


def supports(x: Tensor) -> bool:
    """Return whether `muon_` accepts `x` as a weight, a momentum or a gradient."""
    return x.is_cpu and x.dtype == torch.float32 and x.dim() > 1 and x.is_contiguous()
