"""A convolution of width three as one matrix product. Only its narrower side is tripled."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.arithmetic import for_product, rounded
from fastspeech.ops.native.bias_relu import rectify
from fastspeech.ops.native.dropout import relu_dropout
from fastspeech.ops.native.library import call, require
from fastspeech.ops.native.operators import gradient_of, operator
from fastspeech.ops.reference import rectified


def _tripled(x: Tensor, *_: object) -> Tensor:
    return x.new_empty((x.shape[0], 3 * x.shape[1]))


def _single(x: Tensor, *_: object) -> Tensor:
    return x.new_empty((x.shape[0], x.shape[1] // 3))


@operator("spread(Tensor x, Tensor keep, bool narrowing) -> Tensor", _tripled)
def _spread(x: Tensor, keep: Tensor, narrowing: bool) -> Tensor:
    out, keep = _tripled(x), require("keep", keep, x.shape[:1], torch.bool)
    call("spread", x.dtype, out, x.contiguous(), keep, *x.shape, int(narrowing))
    return out


@operator("gather(Tensor x, Tensor? bias, Tensor keep, bool narrowing) -> Tensor", _single)
def _gather(x: Tensor, bias: Tensor | None, keep: Tensor, narrowing: bool) -> Tensor:
    out, keep = _single(x), require("keep", keep, x.shape[:1], torch.bool)
    x = require("x", x, (len(out), 3 * out.shape[1]), x.dtype)
    bias = None if bias is None else require("bias", bias, out.shape[1:], x.dtype)
    call("gather", x.dtype, out, x, bias, keep, *out.shape, int(narrowing))
    return out


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    *_, keep, ctx.narrowing = inputs
    ctx.save_for_backward(keep)


@gradient_of(_spread, _save)
def _spread_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _gather(grad, None, *ctx.saved_tensors, ctx.narrowing), None, None


@gradient_of(_gather, _save)
def _gather_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    bias_grad = grad.sum(dim=0) if ctx.needs_input_grad[1] else None
    return _spread(grad, *ctx.saved_tensors, ctx.narrowing), bias_grad, None, None


def direct_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    keep: Tensor,
    slope: float = 1.0,
    p: float = 0.0,
    seed: Tensor | None = None,
) -> Tensor:
    (_, inputs, outputs), (rows, weight, bias) = weight.shape, map(for_product, (x, weight, bias))
    if inputs > outputs:
        taps = rows @ weight.transpose(0, 1).flatten(1)
        y = _gather(taps, bias.to(taps.dtype), keep, True)
    elif slope == 1 or outputs % 8:
        y = torch.addmm(bias, _spread(rows, keep, False), weight.flatten(0, 1))
    else:
        y = _spread(rows, keep, False) @ weight.flatten(0, 1)
        return rounded(rectify(y, bias.to(y.dtype), slope, p, seed), x)
    return rounded(relu_dropout(y, p, seed) if p else rectified(y, slope), x)
