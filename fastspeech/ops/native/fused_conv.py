"""Winograd's convolution on a CPU, with its products in the same kernel as its transforms."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.masks import threshold_and_scale
from fastspeech.ops.native import winograd
from fastspeech.ops.native.bias_relu import require_activation
from fastspeech.ops.native.library import call, require
from fastspeech.ops.native.operators import gradient_of, no_gradient, operator


def _checked(x: Tensor, weight: Tensor, keep: Tensor) -> tuple[Any, ...]:
    """The method, the tensors and the sizes. bf16 rows and an fp32 weight use the bf16 units."""
    (rows, inputs), outputs = x.shape, weight.shape[-1]
    if not (rows and inputs and outputs):
        raise ValueError("A convolution needs at least one row, input and output.")
    pairs = x.dtype == torch.bfloat16 and weight.dtype == torch.float32
    weight = require("weight", weight, (3, inputs, outputs), weight.dtype if pairs else x.dtype)
    keep = require("keep", keep, (rows,), torch.bool)
    method = x.dtype, winograd.tile_for(rows), int(pairs)
    return method, x.contiguous(), weight, keep, (rows, inputs, outputs)


@operator(
    "fused_conv(Tensor x, Tensor weight, Tensor bias, Tensor keep, float slope, float p,"
    " Tensor? seed) -> Tensor",
    fake=lambda x, weight, *_: x.new_empty((x.shape[0], weight.shape[2])),
    back_ends=["CPU"],
)
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    keep: Tensor,
    slope: float,
    p: float,
    seed: Tensor | None,
) -> Tensor:
    """Then leaky ReLU, which a `slope` of 1 leaves out. Dropout needs a slope of 0 and a seed."""
    method, x, weight, keep, sizes = _checked(x, weight, keep)
    bias = require("bias", bias, sizes[2:], weight.dtype)
    seed = require_activation(slope, p, seed)
    y = x.new_empty(sizes[::2])
    call("conv", *method, y, x, weight, bias, keep, *sizes, slope, seed, *threshold_and_scale(p))
    return y


def _gradients(_: Tensor, x: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """Those that are not wanted are empty."""
    of_x, of_layer = rest[-2:]
    layer = [weight.shape, weight.shape[2:]] if of_layer else [0, 0]
    return x.new_empty(x.shape if of_x else 0), *map(weight.new_empty, layer)


@operator(
    "fused_conv_backward(Tensor grad, Tensor x, Tensor weight, Tensor keep, Tensor? rectified,"
    " float slope, float p, bool of_x, bool of_layer) -> (Tensor, Tensor, Tensor)",
    _gradients,
    back_ends=["CPU"],
)
def _backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    keep: Tensor,
    rectified: Tensor | None,
    slope: float,
    p: float,
    *wanted: bool,
) -> tuple[Tensor, ...]:
    method, x, weight, keep, sizes = _checked(x, weight, keep)
    grad = require("grad", grad, sizes[::2], x.dtype)
    y = None if rectified is None else require("rectified", rectified, grad.shape, x.dtype)
    results = _gradients(grad, x, weight, *wanted)
    targets, scale = [r if r.numel() else None for r in results], threshold_and_scale(p)[1]
    call("conv_backward", *method, *targets, grad, x, weight, keep, y, *sizes, slope, scale)
    return results


no_gradient(_backward)


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    x, weight, _, keep, ctx.slope, ctx.p, _ = inputs
    ctx.save_for_backward(x, weight, keep, None if ctx.slope == 1 else output)


@gradient_of(conv, _save)
def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    wanted = ctx.needs_input_grad[:3]
    grads = _backward(grad, *ctx.saved_tensors, ctx.slope, ctx.p, wanted[0], any(wanted[1:]))
    return *(g if w else None for g, w in zip(grads, wanted, strict=True)), *[None] * 4
