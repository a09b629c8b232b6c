"""Dropout, the residual sum, LayerNorm and the cast for the next layer, in one pass."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops import reference
from fastspeech.ops.arithmetic import wide_type
from fastspeech.ops.native.library import call, optional, require
from fastspeech.ops.native.operators import backward_of, operator, refuse_second_derivative
from fastspeech.ops.rng import threshold_and_scale

MAX_WIDTH = 2048  # keep in step with csrc/cuda/norm.cu
# The backward pass sums the parameters' gradients in parts, each over some of the rows.
_GPU_PARTS = 1024
_CPU_PART_ROWS = 128


def _results(residual: Tensor, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    shape = residual.shape
    normed = residual.new_empty(shape, dtype=arguments[-1])
    return residual.new_empty(shape), normed, residual.new_empty((shape[0], 2))


def _kernel_type(x: torch.dtype | None, normed: torch.dtype, wide: torch.dtype) -> torch.dtype:
    """Return the dtype to run the kernel for, or raise `ValueError` if none fits these three."""
    dtype = x or normed
    if wide_type(dtype) != wide or normed not in (dtype, wide):
        raise ValueError(f"add_norm cannot take {x} and give {normed}, with a residual of {wide}.")
    return dtype


@operator(
    "add_norm(Tensor residual, Tensor? x, Tensor weight, Tensor bias, float eps, float p,"
    " Tensor seed, ScalarType dtype) -> (Tensor, Tensor, Tensor)",
    _results,
)
def _forward(
    residual: Tensor,
    x: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    p: float,
    seed: Tensor,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the sum, its LayerNorm, and each row's mean and inverse standard deviation."""
    (rows, width), wide = residual.shape, residual.dtype
    x = None if x is None else require("x", x, residual.shape, x.dtype)
    stored = _kernel_type(None if x is None else x.dtype, dtype, wide)
    layer = require("weight", weight, (width,), wide), require("bias", bias, (width,), wide)
    dropout = require("seed", seed, (1,), torch.int64), *threshold_and_scale(p)
    results, inputs = _results(residual, dtype), (residual.contiguous(), x, *layer)
    call("add_norm", stored, *results, *inputs, rows, width, int(dtype == wide), eps, *dropout)
    return results


def _gradients(_: object, __: object, total: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    (rows, width), x_type = total.shape, rest[-1]
    parts = -(-rows // _CPU_PART_ROWS) if total.is_cpu else min(rows, _GPU_PARTS)
    x_grad = total.new_empty(total.shape if x_type else 0, dtype=x_type)
    return total.new_empty(total.shape), x_grad, total.new_empty((parts, 2, width))


@operator(
    "add_norm_backward(Tensor? total_grad, Tensor normed_grad, Tensor total, Tensor statistics,"
    " Tensor weight, float p, Tensor seed, ScalarType? x_type) -> (Tensor, Tensor, Tensor)",
    _gradients,
)
def _backward(
    total_grad: Tensor | None,
    normed_grad: Tensor,
    total: Tensor,
    statistics: Tensor,
    weight: Tensor,
    p: float,
    seed: Tensor,
    x_type: torch.dtype | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the residual and `x`, and partial sums of the parameters'."""
    (rows, width), wide, dtype = total.shape, total.dtype, normed_grad.dtype
    results = residual_grad, x_grad, partials = _gradients(None, None, total, x_type)
    call(
        "add_norm_backward",
        _kernel_type(x_type, dtype, wide),
        *(residual_grad, x_grad if x_type else None, partials),
        optional("total_grad", total_grad, total.shape, wide),
        require("normed_grad", normed_grad, total.shape, dtype),
        total.contiguous(),
        require("statistics", statistics, (rows, 2), wide),
        require("weight", weight, (width,), wide),
        *(rows, width, len(partials), int(dtype == wide)),
        require("seed", seed, (1,), torch.int64),
        *threshold_and_scale(p),
    )
    return results


refuse_second_derivative(_backward)


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor, Tensor]) -> None:
    _, x, weight, _, _, ctx.p, seed, _ = inputs
    ctx.x_type = None if x is None else x.dtype
    ctx.mark_non_differentiable(output[2])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[0], output[2], weight, seed)


@backward_of(_forward, _save)
def _gradient(
    ctx: Any, total_grad: Tensor | None, normed_grad: Tensor | None, _: None
) -> tuple[Tensor | None, ...]:
    total, statistics, weight, seed = ctx.saved_tensors
    normed_grad = torch.zeros_like(total) if normed_grad is None else normed_grad
    saved = total, statistics, weight, ctx.p, seed, ctx.x_type
    residual_grad, x_grad, partials = _backward(total_grad, normed_grad, *saved)
    return residual_grad, x_grad if ctx.x_type else None, *partials.sum(dim=0), *[None] * 4


def add_norm(
    residual: Tensor,
    x: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    p: float,
    seed: Tensor,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    if not 1 <= residual.shape[1] <= MAX_WIDTH:
        return reference.add_norm(residual, x, weight, bias, eps, p, seed, dtype)
    return _forward(residual, x, weight, bias, eps, p, seed, dtype)[:2]
