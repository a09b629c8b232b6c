"""A convolution of width three as one matrix product. Only its narrower side is tripled.

`spread` is im2col for packed rows, and `gather` is col2im. See `csrc/direct_conv.h`.
"""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.arithmetic import for_product, rounded
from fastspeech.ops.native.bias_relu import bias_relu
from fastspeech.ops.native.dropout import relu_dropout
from fastspeech.ops.native.library import call, optional, require
from fastspeech.ops.native.operators import backward_of, operator
from fastspeech.ops.reference import leaky_relu


def _spread_result(x: Tensor, *_: object) -> Tensor:
    return x.new_empty((x.shape[0], 3 * x.shape[1]))


def _gather_result(x: Tensor, *_: object) -> Tensor:
    return x.new_empty((x.shape[0], x.shape[1] // 3))


@operator("spread(Tensor x, Tensor mask, bool narrowing) -> Tensor", _spread_result)
def _spread(x: Tensor, mask: Tensor, narrowing: bool) -> Tensor:
    out, mask = _spread_result(x), require("mask", mask, x.shape[:1], torch.bool)
    call("spread", x.dtype, out, x.contiguous(), mask, *x.shape, int(narrowing))
    return out


@operator("gather(Tensor x, Tensor? bias, Tensor mask, bool narrowing) -> Tensor", _gather_result)
def _gather(x: Tensor, bias: Tensor | None, mask: Tensor, narrowing: bool) -> Tensor:
    out, mask = _gather_result(x), require("mask", mask, x.shape[:1], torch.bool)
    x = require("x", x, (len(out), 3 * out.shape[1]), x.dtype)
    bias = optional("bias", bias, out.shape[1:], x.dtype)
    call("gather", x.dtype, out, x, bias, mask, *out.shape, int(narrowing))
    return out


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    *_, mask, ctx.narrowing = inputs
    ctx.save_for_backward(mask)


@backward_of(_spread, _save)
def _spread_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _gather(grad, None, *ctx.saved_tensors, ctx.narrowing), None, None


@backward_of(_gather, _save)
def _gather_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    bias_grad = grad.sum(dim=0) if ctx.needs_input_grad[1] else None
    return _spread(grad, *ctx.saved_tensors, ctx.narrowing), bias_grad, None, None


def direct_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor,
    slope: float = 1.0,
    p: float = 0.0,
    seed: Tensor | None = None,
) -> Tensor:
    (_, inputs, outputs), (rows, weight, bias) = weight.shape, map(for_product, (x, weight, bias))
    if inputs > outputs:
        taps = rows @ weight.transpose(0, 1).flatten(1)
        y = _gather(taps, bias.to(taps.dtype), mask, True)
    elif slope == 1 or outputs % 8:
        y = torch.addmm(bias, _spread(rows, mask, False), weight.flatten(0, 1))
    else:
        y = _spread(rows, mask, False) @ weight.flatten(0, 1)
        return rounded(bias_relu(y, bias.to(y.dtype), slope, p, seed), x)
    return rounded(relu_dropout(y, p, seed) if p else leaky_relu(y, slope), x)
