"""Batched matrix products in fp32, on a CPU."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops import reference
from fastspeech.ops.arithmetic import is_autocast
from fastspeech.ops.native import matmul_backend
from fastspeech.ops.native.library import call, optional
from fastspeech.ops.native.operators import backward_of, operator

# Smaller or thinner products are left to torch.
_MIN_MULTIPLICATIONS = 2**21
_MIN_SIDE = 16  # for each of rows, depth and columns


def _operand(x: Tensor) -> tuple[Tensor, int, int]:
    """Return contiguous values, the stride between matrices, and 1 if they are transposed."""
    repeated = x.stride(0) == 0
    x = x[:1] if repeated else x
    transposed = not x.is_contiguous() and x.mT.is_contiguous()
    values = x.mT if transposed else x.contiguous()
    return values, 0 if repeated else x.shape[1] * x.shape[2], int(transposed)


def _result(left: Tensor, right: Tensor, _: object) -> Tensor:
    return left.new_empty((*left.shape[:2], right.shape[2]))


@operator("matmul(Tensor left, Tensor right, Tensor? bias) -> Tensor", _result, ["CPU"])
def matmul(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    """Return `[batch, rows, depth] @ [batch, depth, columns]`, plus a `[batch, columns]` bias."""
    (batch, rows, depth), columns = left.shape, right.shape[2]
    if right.shape[:2] != (batch, depth) or right.dtype != left.dtype:
        raise ValueError(f"right must be {(batch, depth, columns)} of {left.dtype}.")
    if not (batch and rows and depth and columns):
        raise ValueError("The matmul kernel takes no empty matrix.")
    bias = optional("bias", bias, (batch, columns), left.dtype)
    (a, *of_a), (b, *of_b), out = _operand(left), _operand(right), _result(left, right, bias)
    call("matmul", left.dtype, out, a, b, bias, batch, rows, depth, columns, *of_a, *of_b)
    return out


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


@backward_of(matmul, _save)
def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (left, right), wanted = ctx.saved_tensors, ctx.needs_input_grad
    right_grad = None
    if wanted[1]:  # in the layout of `right`, which is often a transposed weight
        flipped = right.stride(1) == 1
        right_grad = matmul(grad.mT, left, None).mT if flipped else matmul(left.mT, grad, None)
    left_grad = matmul(grad, right.mT, None) if wanted[0] else None
    return left_grad, right_grad, torch.sum(grad, dim=1) if wanted[2] else None


def is_faster_for(left: Tensor, right: Tensor) -> bool:
    """Return whether the native matmul is selected, and beats torch on these operands."""
    if not left.is_cpu or {left.dtype, right.dtype} != {torch.float32} or is_autocast(left):
        return False
    large = left.numel() * right.shape[-1] >= _MIN_MULTIPLICATIONS
    thick = min(left.shape[-2], *right.shape[-2:]) >= _MIN_SIDE
    return large and thick and matmul_backend.is_native(autocast=False)


def bmm(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    if is_faster_for(left, right):
        return matmul(left, right, bias)
    return reference.bmm(left, right, bias)
