"""Winograd's convolution on a CPU, with its products in the same kernel as its transforms."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.native import winograd
from fastspeech.ops.native.bias_relu import require_activation
from fastspeech.ops.native.library import call, optional, require
from fastspeech.ops.native.operators import backward_of, operator, refuse_second_derivative
from fastspeech.ops.rng import threshold_and_scale


def _checked(x: Tensor, weight: Tensor, mask: Tensor) -> tuple[Any, ...]:
    """Validate the arguments, and return the kernel's method, tensors and sizes.

    bf16 rows with an fp32 weight are multiplied on the processor's bf16 units.
    """
    (rows, inputs), outputs = x.shape, weight.shape[-1]
    if not (rows and inputs and outputs):
        raise ValueError("A convolution needs at least one row, input and output.")
    pairs = x.dtype == torch.bfloat16 and weight.dtype == torch.float32
    weight = require("weight", weight, (3, inputs, outputs), weight.dtype if pairs else x.dtype)
    mask = require("mask", mask, (rows,), torch.bool)
    method = x.dtype, winograd.tile_for(rows), int(pairs)
    return method, x.contiguous(), weight, mask, (rows, inputs, outputs)


@operator(
    "fused_conv(Tensor x, Tensor weight, Tensor bias, Tensor mask, float slope, float p,"
    " Tensor? seed) -> Tensor",
    fake=lambda x, weight, *_: x.new_empty((x.shape[0], weight.shape[2])),
    dispatch_keys=["CPU"],
)
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor,
    slope: float,
    p: float,
    seed: Tensor | None,
) -> Tensor:
    """Convolve, then apply leaky ReLU and dropout. Dropout needs a `slope` of 0, and a seed."""
    method, x, weight, mask, sizes = _checked(x, weight, mask)
    bias = require("bias", bias, sizes[2:], weight.dtype)
    seed = require_activation(slope, p, seed)
    y = x.new_empty(sizes[::2])
    dropout = seed, *threshold_and_scale(p)
    call("fused_conv", *method, y, x, weight, bias, mask, *sizes, slope, *dropout)
    return y


def _gradients(_: Tensor, x: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """Allocate the gradients of `x`, the weight and the bias. Unwanted ones are empty."""
    needs_x_grad, needs_layer_grad = rest[-2:]
    layer = [weight.shape, weight.shape[2:]] if needs_layer_grad else [0, 0]
    return x.new_empty(x.shape if needs_x_grad else 0), *map(weight.new_empty, layer)


@operator(
    "fused_conv_backward(Tensor grad, Tensor x, Tensor weight, Tensor mask, Tensor? activated,"
    " float slope, float p, bool needs_x_grad, bool needs_layer_grad)"
    " -> (Tensor, Tensor, Tensor)",
    _gradients,
    dispatch_keys=["CPU"],
)
def _backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    mask: Tensor,
    activated: Tensor | None,
    slope: float,
    p: float,
    *wanted: bool,
) -> tuple[Tensor, ...]:
    method, x, weight, mask, sizes = _checked(x, weight, mask)
    grad = require("grad", grad, sizes[::2], x.dtype)
    y = optional("activated", activated, grad.shape, x.dtype)
    results = _gradients(grad, x, weight, *wanted)
    targets, scale = [r if r.numel() else None for r in results], threshold_and_scale(p)[1]
    call("fused_conv_backward", *method, *targets, grad, x, weight, mask, y, *sizes, slope, scale)
    return results


refuse_second_derivative(_backward)


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    x, weight, _, mask, ctx.slope, ctx.p, _ = inputs
    ctx.save_for_backward(x, weight, mask, None if ctx.slope == 1 else output)


@backward_of(conv, _save)
def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    wanted = ctx.needs_input_grad[:3]
    grads = _backward(grad, *ctx.saved_tensors, ctx.slope, ctx.p, wanted[0], any(wanted[1:]))
    return *(g if w else None for g, w in zip(grads, wanted, strict=True)), *[None] * 4
