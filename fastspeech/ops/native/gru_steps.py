"""The GRU recurrence a step at a time: one product for all clips, then the gate kernels.

This suits wide layers, whose weights are too many to read again for each clip. Arguments and
results are those of the one-launch kernels, in `csrc/gru.h`. After its last step a clip runs on
over zeros: nothing reads those states, and their gradients are zero.
"""

import torch
from torch import Tensor

from fastspeech.ops.native.gates import gate_
from fastspeech.ops.spans import Spans, by_row, by_step


def forward(
    projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor, spans: Spans
) -> tuple[Tensor, Tensor]:
    rows, directions, _ = projected.shape
    hidden, cells = initial.shape[2], spans.cells(rows, directions)
    gates = by_step(projected, cells)  # each step turns its inputs into its gates
    from_state = torch.empty_like(gates)
    states = initial.new_empty((len(gates) + 1, *initial.shape))
    states[0] = initial
    for step, previous in enumerate(states[:-1]):
        product = torch.baddbmm(bias[:, None], previous, weight.mT, out=from_state[step])
        reset, update, candidate = gates[step].split(hidden, dim=2)
        gates[step, ..., : 2 * hidden].add_(product[..., : 2 * hidden]).sigmoid_()
        candidate.addcmul_(reset, product[..., 2 * hidden :]).tanh_()
        gate_(states[step + 1], "u_gate", [previous, update, candidate])
    saved = torch.cat([gates, from_state[..., 2 * hidden :], states[:-1]], dim=3)
    return by_row(states[1:], cells, rows), by_row(saved, cells, rows)


def backward(
    grad: Tensor, saved: Tensor, weight: Tensor, spans: Spans
) -> tuple[Tensor, Tensor, Tensor]:
    rows, directions, hidden = grad.shape
    cells = spans.cells(rows, directions)
    state_grads = by_step(grad, cells)
    parts = by_step(saved, cells).unflatten(3, (5, hidden)).movedim(3, 0).contiguous()
    reset, update, candidate, hidden_candidate, previous = parts
    candidate_weight, change = 1 - update, previous - candidate
    reset_grad, update_grad, candidate_grad = torch.empty_like(parts[:3])
    hidden_grad = grad.new_empty((*cells.shape, 3 * hidden))
    carried = grad.new_zeros((*cells.shape[1:], hidden))
    for t in reversed(range(len(cells))):
        total = state_grads[t].add_(carried)
        gate_(candidate_grad[t], "tanh_gradient_mul", [candidate[t], total, candidate_weight[t]])
        gate_(update_grad[t], "sigmoid_gradient_mul", [update[t], total, change[t]])
        reaching_reset = [reset[t], candidate_grad[t], hidden_candidate[t]]
        gate_(reset_grad[t], "sigmoid_gradient_mul", reaching_reset)
        gate_grads = [reset_grad[t], update_grad[t], candidate_grad[t] * reset[t]]
        through_gates = torch.bmm(torch.cat(gate_grads, dim=2, out=hidden_grad[t]), weight)
        carried = through_gates.addcmul_(total, update[t])
    input_grad = torch.cat([reset_grad, update_grad, candidate_grad], dim=3)
    return by_row(input_grad, cells, rows), by_row(hidden_grad, cells, rows), carried
