"""The five gate functions of a GRU. Each writes into its first argument, and returns it.

The arguments are 2-D or 3-D tensors of one shape, type and device. The target may also be an input.
"""

import torch
from torch import Tensor

from fastspeech.ops import reference
from fastspeech.ops.backend import kernels_for
from fastspeech.ops.native.library import TYPE_CODES


def _describe(x: Tensor) -> str:
    return f"{tuple(x.shape)} of {x.dtype} on {x.device}"


def _gate(name: str, target: Tensor, **inputs: Tensor) -> Tensor:
    if target.dim() not in (2, 3):
        raise ValueError(f"{name} takes 2-D or 3-D tensors, not {target.dim()}-D.")
    if target.dtype not in TYPE_CODES:
        raise TypeError(f"{name} takes float32, float64, float16 or bfloat16, not {target.dtype}.")
    for key, x in inputs.items():
        if (x.shape, x.dtype, x.device) != (target.shape, target.dtype, target.device):
            raise ValueError(f"{name}: {key} must be {_describe(target)}, not {_describe(x)}.")
    given = list(inputs.values())
    # The kernel has no backward pass, so calls that autograd must record take the reference.
    recorded = torch.is_grad_enabled() and any(x.requires_grad for x in (target, *given))
    (reference if recorded else kernels_for(target)).gate_(target, name, given)
    return target


def tanh_gradient(igrad: Tensor, out: Tensor, ograd: Tensor) -> Tensor:
    """Write `ograd * (1 - out**2)` into `igrad`."""
    return _gate("tanh_gradient", igrad, out=out, ograd=ograd)


def tanh_gradient_mul(igrad: Tensor, out: Tensor, ograd1: Tensor, ograd2: Tensor) -> Tensor:
    """Write `ograd1 * ograd2 * (1 - out**2)` into `igrad`."""
    return _gate("tanh_gradient_mul", igrad, out=out, ograd1=ograd1, ograd2=ograd2)


def sigmoid_gradient(igrad: Tensor, out: Tensor, ograd: Tensor) -> Tensor:
    """Write `ograd * out * (1 - out)` into `igrad`."""
    return _gate("sigmoid_gradient", igrad, out=out, ograd=ograd)


def sigmoid_gradient_mul(igrad: Tensor, out: Tensor, ograd1: Tensor, ograd2: Tensor) -> Tensor:
    """Write `ograd1 * ograd2 * out * (1 - out)` into `igrad`."""
    return _gate("sigmoid_gradient_mul", igrad, out=out, ograd1=ograd1, ograd2=ograd2)


def u_gate(next_ht: Tensor, prev_ht: Tensor, u: Tensor, hc: Tensor) -> Tensor:
    """Write `u * prev_ht + (1 - u) * hc` into `next_ht`, as `torch.nn.GRU` updates its state."""
    return _gate("u_gate", next_ht, prev_ht=prev_ht, u=u, hc=hc)
