"""One GRU layer: a matrix product for the inputs of all steps, then the native recurrence."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from fastspeech.ops.arithmetic import widen
from fastspeech.ops.native import gru_steps
from fastspeech.ops.native.library import call, require
from fastspeech.ops.native.matmul import bmm
from fastspeech.ops.native.operators import backward_of, operator, refuse_second_derivative
from fastspeech.ops.spans import Spans

MAX_HIDDEN = 256  # for a one-launch recurrence; keep in step with csrc/cuda/gru.cu
_SPANS = "Tensor starts, Tensor lengths, SymInt longest"


def _forward_results(projected: Tensor, weight: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    cells, hidden = projected.shape[:2], weight.shape[2]
    return projected.new_zeros((*cells, hidden)), projected.new_zeros((*cells, 5 * hidden))


@operator(
    f"gru(Tensor projected, Tensor weight, Tensor bias, Tensor initial, {_SPANS})"
    " -> (Tensor, Tensor)",
    _forward_results,
)
def _forward(
    projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor, *where: Any
) -> tuple[Tensor, Tensor]:
    """Return the states, and each step's gates, hidden candidate and previous state."""
    rows, dtype, (directions, _, hidden) = len(projected), projected.dtype, weight.shape
    spans = Spans(*where).checked(rows)
    clips = len(spans.starts)
    projected = require("projected", projected, (rows, directions, 3 * hidden), dtype)
    weight = require("weight", weight, (directions, 3 * hidden, hidden), dtype)
    bias = require("bias", bias, (directions, 3 * hidden), dtype)
    initial = require("initial", initial, (directions, clips, hidden), dtype)
    if hidden > MAX_HIDDEN:
        return gru_steps.forward(projected, weight, bias, initial, spans)
    results = _forward_results(projected, weight)
    inputs = projected, weight.mT.contiguous(), bias, initial, spans.starts, spans.lengths
    call("gru_forward", dtype, *results, *inputs, rows, clips, directions, hidden)
    return results


def _backward_results(grad: Tensor, _: Tensor, __: Tensor, starts: Tensor, *___: Any) -> Any:
    rows, directions, hidden = grad.shape
    gates = (rows, directions, 3 * hidden)
    return tuple(map(grad.new_zeros, (gates, gates, (directions, starts.shape[0], hidden))))


@operator(
    f"gru_backward(Tensor grad, Tensor saved, Tensor weight, {_SPANS}) -> (Tensor, Tensor, Tensor)",
    _backward_results,
)
def _backward(
    grad: Tensor, saved: Tensor, weight: Tensor, *where: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the input and hidden projections, and of the initial state."""
    rows, directions, hidden = grad.shape
    spans = Spans(*where).checked(rows)
    saved = require("saved", saved, (rows, directions, 5 * hidden), grad.dtype)
    weight = require("weight", weight, (directions, 3 * hidden, hidden), grad.dtype)
    if hidden > MAX_HIDDEN:
        return gru_steps.backward(grad, saved, weight, spans)
    results = _backward_results(grad, saved, weight, spans.starts)
    inputs = grad.contiguous(), saved, weight, spans.starts, spans.lengths
    call("gru_backward", grad.dtype, *results, *inputs, rows, len(spans.starts), directions, hidden)
    return results


refuse_second_derivative(_backward)


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    _, weight, _, _, starts, lengths, ctx.longest = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], weight, starts, lengths)


@backward_of(_forward, _save)
def _gradient(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 7
    saved, weight, *where = ctx.saved_tensors
    projected_grad, hidden_grad, initial_grad = _backward(grad, saved, weight, *where, ctx.longest)
    previous = saved[..., -weight.shape[2] :]
    weight_grad = bmm(hidden_grad.permute(1, 2, 0), previous.transpose(0, 1))
    return projected_grad, weight_grad, hidden_grad.sum(dim=0), initial_grad, None, None, None


def gru(x: Tensor, weights: Sequence[Tensor], initial: Tensor, spans: Spans) -> Tensor:
    input_weight, hidden_weight, input_bias, hidden_bias = map(widen, weights)
    # A product for each direction: the gradient of `x` would round more as one sum over all.
    rows = widen(x).expand(len(input_weight), -1, -1)
    projected = bmm(rows, input_weight.mT, input_bias).transpose(0, 1)
    states, _ = _forward(projected, hidden_weight, hidden_bias, widen(initial), *spans)
    return states.to(x.dtype)
