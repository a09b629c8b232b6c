"""Self-attention within each clip, on a CPU in fp32. Rows outside every clip give zeros."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.ops.native.library import call, require
from fastspeech.ops.native.operators import backward_of, operator, refuse_second_derivative
from fastspeech.ops.spans import Spans


def _layout(qkv: Tensor, starts: Tensor, lengths: Tensor) -> tuple[Any, ...]:
    """Return the kernel's starts, lengths, clip count, head count and head width.

    The longest clips go first, so that no thread is left alone with one at the end.
    """
    rows, _, heads, width = qkv.shape
    spans, order = Spans(starts, lengths, rows).checked(rows), lengths.argsort(descending=True)
    return spans.starts[order], spans.lengths[order], len(order), heads, width


def _results(qkv: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    rows, heads, width = len(qkv), *qkv.shape[2:]
    return qkv.new_zeros((rows, heads, width)), qkv.new_zeros((rows, heads))


@operator(
    "attention(Tensor qkv, Tensor starts, Tensor lengths) -> (Tensor, Tensor)", _results, ["CPU"]
)
def _forward(qkv: Tensor, *where: Tensor) -> tuple[Tensor, Tensor]:
    qkv, results = require("qkv", qkv, (len(qkv), 3, *qkv.shape[2:]), qkv.dtype), _results(qkv)
    call("attention", qkv.dtype, *results, qkv, *_layout(qkv, *where))
    return results


@operator(
    "attention_backward(Tensor grad, Tensor qkv, Tensor out, Tensor logsumexp, Tensor starts,"
    " Tensor lengths) -> Tensor",
    lambda _, qkv, *__: qkv.new_empty(qkv.shape),
    ["CPU"],
)
def _backward(grad: Tensor, qkv: Tensor, out: Tensor, logsumexp: Tensor, *where: Tensor) -> Tensor:
    (rows, _, heads, width), dtype = qkv.shape, qkv.dtype
    inputs = (
        require("grad", grad, (rows, heads, width), dtype),
        require("qkv", qkv, (rows, 3, heads, width), dtype),
        require("out", out, (rows, heads, width), dtype),
        require("logsumexp", logsumexp, (rows, heads), dtype),
    )
    qkv_grad = qkv.new_zeros(qkv.shape)
    call("attention_backward", dtype, qkv_grad, *inputs, *_layout(qkv, *where))
    return qkv_grad


refuse_second_derivative(_backward)


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(inputs[0], *output, *inputs[1:])


@backward_of(_forward, _save)
def _gradient(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return _backward(grad, *ctx.saved_tensors), None, None


def attention(qkv: Tensor, spans: Spans) -> Tensor:
    """Attend within each clip, from `[rows, 3, heads, width]` to `[rows, heads, width]`."""
    return _forward(qkv.to(torch.float32), spans.starts, spans.lengths)[0]
