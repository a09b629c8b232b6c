"""Dropout and its fused forms. The backward pass draws the mask again from the seed."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.native.library import call, optional, require
from fastspeech.ops.native.operators import backward_of, operator
from fastspeech.ops.rng import threshold_and_scale


def _launch(
    out: Tensor, x: Tensor, gate: Tensor | None, residual: Tensor | None, seed: Tensor, p: float
) -> Tensor:
    """Write `residual + where(gate > 0, dropout(x), 0)` into `out`."""
    seed = require("seed", seed, (1,), torch.int64)
    call("dropout", x.dtype, out, x, gate, residual, x.numel(), seed, *threshold_and_scale(p))
    return out


def _like(x: Tensor, *_: object) -> Tensor:
    return x.new_empty(x.shape)


@operator("dropout_add(Tensor x, Tensor? residual, float p, Tensor seed) -> Tensor", _like)
def dropout_add(x: Tensor, residual: Tensor | None, p: float, seed: Tensor) -> Tensor:
    residual = optional("residual", residual, x.shape, x.dtype)
    return _launch(_like(x), x.contiguous(), None, residual, seed, p)


def _save_seed(ctx: Any, inputs: Any, output: Tensor) -> None:
    _, residual, ctx.p, seed = inputs
    ctx.added = residual is not None
    ctx.save_for_backward(seed)


@backward_of(dropout_add, _save_seed)
def _dropout_add_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return dropout(grad, ctx.p, *ctx.saved_tensors), grad if ctx.added else None, None, None


def dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return dropout_add(x, None, p, seed)


@operator("relu_dropout(Tensor x, float p, Tensor seed) -> Tensor", _like)
def relu_dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    x = x.contiguous()
    return _launch(_like(x), x, x, None, seed, p)


@operator("scale_where_positive(Tensor x, Tensor gate, float scale) -> Tensor", _like)
def _scale_where_positive(x: Tensor, gate: Tensor, scale: float) -> Tensor:
    out, gate = _like(x), require("gate", gate, x.shape, x.dtype)
    call("dropout", x.dtype, out, x.contiguous(), gate, None, x.numel(), None, 0, scale)
    return out


def _save_output(ctx: Any, inputs: Any, output: Tensor) -> None:
    # The output replaces the mask, since a zero has no gradient whether ReLU or dropout made it.
    # The next layer saves the same tensor, so this costs no memory.
    ctx.scale = threshold_and_scale(inputs[1])[1]
    ctx.save_for_backward(output)


def _save_gate(ctx: Any, inputs: Any, output: Tensor) -> None:
    _, gate, ctx.scale = inputs
    ctx.save_for_backward(gate)


@backward_of(relu_dropout, _save_output)
@backward_of(_scale_where_positive, _save_gate)
def _gated_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _scale_where_positive(grad, *ctx.saved_tensors, ctx.scale), None, None


@operator("dropout_(Tensor(a!) x, float p, Tensor seed) -> ()", lambda *_: None)
def _dropout_in_place(x: Tensor, p: float, seed: Tensor) -> None:
    dense = x.contiguous()
    _launch(dense, dense, None, None, seed, p)
    if dense is not x:
        x.copy_(dense)


class _InPlace(torch.autograd.Function):
    """In-place dropout as a `Function`, since `register_autograd` refuses a mutating operator."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float, seed: Tensor) -> Tensor:
        ctx.p = p
        ctx.save_for_backward(seed)
        ctx.mark_dirty(x)
        _dropout_in_place(x, p, seed)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return dropout(grad, ctx.p, *ctx.saved_tensors), None, None


def dropout_(x: Tensor, p: float, seed: Tensor) -> Tensor:
    if torch.compiler.is_compiling():  # it cannot trace mark_dirty, and plans the memory itself
        return x.copy_(dropout(x, p, seed))
    owner = x if x._base is None else x._base
    if x.requires_grad and (x.is_leaf or owner.is_leaf) and torch.is_grad_enabled():
        # Autograd would refuse this too, but only after the values had been overwritten.
        raise RuntimeError("ZMDropout cannot overwrite a leaf that requires grad. Clone it first.")
    return _InPlace.apply(x, p, seed)
