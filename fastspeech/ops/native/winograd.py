"""Convolution of width three by Winograd's method: native transforms, and torch's products.

F(4,3) needs half of a direct convolution's multiplications, and F(6,3) four ninths. The fp32 error
is near 1e-6, up to about eight times a direct convolution's. On bf16 units it is near 5e-3.
"""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.arithmetic import wide_type
from fastspeech.ops.native.library import call, optional, require
from fastspeech.ops.native.operators import backward_of, operator, refuse_second_derivative
from fastspeech.ops.rng import threshold_and_scale

_MIN_ROWS_FOR_F63 = 1000  # rows; with fewer, transforming the weights costs more than F(6,3) saves


def tile_for(rows: int) -> int:
    """Return the output rows in a tile: 4 for F(4,3), or 6 for F(6,3)."""
    return 6 if rows >= _MIN_ROWS_FOR_F63 else 4


def multiplication_ratio(rows: int, in_bf16: bool = False) -> float:
    """Return Winograd's multiplications as a fraction of a direct convolution's."""
    tile = 4 if in_bf16 else tile_for(rows)
    return (tile + 2) / (3 * tile)


def _checked(x: Tensor, weight: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    rows, inputs = x.shape
    weight = require("weight", weight, (3, inputs, weight.shape[-1]), x.dtype)
    return x.contiguous(), weight, require("mask", mask, (rows,), torch.bool)


def _planes_for(x: Tensor, tile: int) -> Tensor:
    """Allocate the `[tile + 2, tiles, channels]` transform of a `[rows, channels]` tensor."""
    return x.new_empty((tile + 2, -(-len(x) // tile), x.shape[1]), dtype=wide_type(x.dtype))


def _input_planes(x: Tensor, mask: Tensor, tile: int) -> Tensor:
    planes = _planes_for(x, tile)
    call("winograd_input", x.dtype, tile, planes, x, mask, *x.shape)
    return planes


def _weight_planes(weight: Tensor, tile: int) -> Tensor:
    planes = weight.new_empty((tile + 2, *weight.shape[1:]), dtype=wide_type(weight.dtype))
    call("winograd_weight", weight.dtype, tile, planes, weight, *weight.shape[1:])
    return planes


def _product(left: Tensor, right: Tensor) -> Tensor:
    # Autocast leaves a call with `out` alone, and the transforms read the result as wide.
    return torch.bmm(left, right, out=left.new_empty((*left.shape[:2], right.shape[2])))


def transform_weight(weight: Tensor) -> Tensor:
    """Return a fixed weight's F(4,3) transform, for `convolve`. It is twice the weight's size."""
    return _weight_planes(weight.detach().contiguous(), 4)


def convolve(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    mask: Tensor,
    p: float = 0.0,
    seed: Tensor | None = None,
) -> Tensor:
    """Convolve with transformed weights, without autograd. A seed adds ReLU and dropout."""
    (planes, _, outputs), wide = weights.shape, wide_type(x.dtype)
    weights = require("weights", weights, (planes, x.shape[1], outputs), wide)
    bias = require("bias", bias, (outputs,), x.dtype).to(wide)
    mask, tile = require("mask", mask, (len(x),), torch.bool), planes - 2
    seed = optional("seed", seed, (1,), torch.int64)
    product = _product(_input_planes(x.contiguous(), mask, tile), weights)
    y = x.new_empty((len(x), outputs))
    call(
        "winograd_output", x.dtype, tile, y, product, bias, *y.shape, seed, *threshold_and_scale(p)
    )
    return y


@operator(
    "winograd_conv(Tensor x, Tensor weight, Tensor bias, Tensor mask, float p, Tensor? seed)"
    " -> Tensor",
    fake=lambda x, weight, *_: x.new_empty((x.shape[0], weight.shape[2])),
    dispatch_keys=["CPU"],
)
def _forward(
    x: Tensor, weight: Tensor, bias: Tensor, mask: Tensor, p: float, seed: Tensor | None
) -> Tensor:
    """Convolve and, with a seed, apply ReLU and dropout in the same pass."""
    x, weight, mask = _checked(x, weight, mask)
    return convolve(x, _weight_planes(weight, tile_for(len(x))), bias, mask, p, seed)


@operator(
    "winograd_conv_backward(Tensor grad, Tensor x, Tensor weight, Tensor mask, Tensor? activated,"
    " float p) -> (Tensor, Tensor, Tensor)",
    fake=lambda _, x, weight, *__: tuple(
        x.new_empty(shape) for shape in (x.shape, weight.shape, weight.shape[2:])
    ),
    dispatch_keys=["CPU"],
)
def _backward(
    grad: Tensor, x: Tensor, weight: Tensor, mask: Tensor, activated: Tensor | None, p: float
) -> tuple[Tensor, ...]:
    """Return the gradients of `x`, the weight and the bias.

    `activated` is the forward output if it went through ReLU and dropout, and otherwise `None`.
    """
    (x, weight, mask), tile = _checked(x, weight, mask), tile_for(len(x))
    grad = require("grad", grad, (len(x), weight.shape[2]), x.dtype)
    y = optional("activated", activated, grad.shape, x.dtype)
    grad_planes, scale = _planes_for(grad, tile), threshold_and_scale(p)[1]
    call("winograd_output_gradient", x.dtype, tile, grad_planes, grad, *grad.shape, y, scale)
    x_grad, weight_grad = torch.empty_like(x), torch.empty_like(weight)
    # Transforming again is cheap beside the products, and saves keeping the larger planes.
    planes = _product(grad_planes, _weight_planes(weight, tile).mT)
    call("winograd_input_gradient", x.dtype, tile, x_grad, planes, mask, *x.shape)
    del planes
    planes = _product(_input_planes(x, mask, tile).mT, grad_planes)
    call("winograd_weight_gradient", x.dtype, tile, weight_grad, planes, *weight.shape[1:])
    return x_grad, weight_grad, grad_planes[1].sum(dim=0).to(x.dtype)


refuse_second_derivative(_backward)


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    x, weight, _, mask, ctx.p, seed = inputs
    ctx.save_for_backward(x, weight, mask, None if seed is None else output)


@backward_of(_forward, _save)
def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward(grad, *ctx.saved_tensors, ctx.p), None, None, None


def conv(x: Tensor, weight: Tensor, bias: Tensor, mask: Tensor) -> Tensor:
    return _forward(x, weight, bias, mask, 0.0, None)


def conv_relu_dropout(
    x: Tensor, weight: Tensor, bias: Tensor, mask: Tensor, p: float, seed: Tensor
) -> Tensor:
    return _forward(x, weight, bias, mask, p, seed)
