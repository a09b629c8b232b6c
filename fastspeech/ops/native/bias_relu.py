"""A fused bias, then ReLU and dropout or leaky ReLU. Backward needs one bit of each element."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops import reference
from fastspeech.ops.arithmetic import wide_type
from fastspeech.ops.native.library import call, optional, require
from fastspeech.ops.native.operators import backward_of, operator, refuse_second_derivative
from fastspeech.ops.rng import threshold_and_scale

# The backward pass sums the bias's gradient in parts, each over some of the rows.
_CPU_PART_ROWS = 128
_MIN_PART_ROWS = 8  # on a GPU
_GPU_THREADS = 2**17  # to aim for, of eight columns each


def require_activation(slope: float, p: float, seed: Tensor | None) -> Tensor | None:
    """Check that the arguments mean ReLU with dropout or leaky ReLU, and return the seed."""
    if not 0 <= slope <= 1 or (p and (slope or seed is None)):
        raise ValueError("The slope must be from 0 to 1, and dropout needs 0 and a seed.")
    return optional("seed", seed, (1,), torch.int64)


def _results(x: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    rows, width = x.shape
    if width % 8 or not width:
        raise ValueError(f"The width must be a multiple of 8, not {width}.")
    return x.new_empty(x.shape), x.new_empty((rows, width // 8), dtype=torch.uint8)


@operator(
    "bias_relu(Tensor x, Tensor bias, Tensor? mask, float slope, float p, Tensor? seed)"
    " -> (Tensor, Tensor)",
    _results,
)
def _forward(
    x: Tensor, bias: Tensor, mask: Tensor | None, slope: float, p: float, seed: Tensor | None
) -> tuple[Tensor, Tensor]:
    results, bias = _results(x), require("bias", bias, x.shape[1:], x.dtype)
    dropout = require_activation(slope, p, seed), *threshold_and_scale(p)
    inputs = x.contiguous(), bias, optional("mask", mask, x.shape[:1], torch.bool)
    call("bias_relu", x.dtype, *results, *inputs, *x.shape, slope, *dropout)
    return results


def _gradients(grad: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """Allocate the gradient of `x`, and the partial sums of the bias's gradient."""
    rows, width = grad.shape
    on_gpu = min(-(-rows // _MIN_PART_ROWS), -(-8 * _GPU_THREADS // width))
    parts = -(-rows // _CPU_PART_ROWS) if grad.is_cpu else on_gpu
    return grad.new_empty(grad.shape), grad.new_empty((parts, width), dtype=wide_type(grad.dtype))


@operator(
    "bias_relu_backward(Tensor grad, Tensor passed, Tensor? mask, float slope, float p)"
    " -> (Tensor, Tensor)",
    _gradients,
)
def _backward(
    grad: Tensor, passed: Tensor, mask: Tensor | None, slope: float, p: float
) -> tuple[Tensor, Tensor]:
    passed = require("passed", passed, (len(grad), passed.shape[-1]), torch.uint8)
    grad = require("grad", grad, (len(grad), 8 * passed.shape[1]), grad.dtype)
    results, factors = _gradients(grad), (slope, threshold_and_scale(p)[1])
    inputs = grad, passed, optional("mask", mask, grad.shape[:1], torch.bool)
    sizes = *grad.shape, len(results[1])
    call("bias_relu_backward", grad.dtype, *results, *inputs, *sizes, *factors)
    return results


refuse_second_derivative(_backward)


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    _, _, mask, ctx.slope, ctx.p, _ = inputs
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], mask)


@backward_of(_forward, _save)
def _gradient(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 6
    x_grad, partials = _backward(grad, *ctx.saved_tensors, ctx.slope, ctx.p)
    return x_grad, partials.sum(dim=0).to(grad.dtype), None, None, None, None


def bias_relu(x: Tensor, bias: Tensor, slope: float, p: float, seed: Tensor | None) -> Tensor:
    """Add a bias to `[rows, width]`, then leaky ReLU and dropout. 8 must divide the width."""
    return _forward(x, bias, None, slope, p, seed)[0]


def masked_bias_relu(x: Tensor, bias: Tensor, mask: Tensor, slope: float) -> Tensor:
    """Add a bias to `[rows, width]`, apply leaky ReLU, and zero the rows outside the mask."""
    if x.shape[1] % 8:
        return reference.masked_bias_relu(x, bias, mask, slope)
    return _forward(x, bias, mask, slope, 0.0, None)[0]
