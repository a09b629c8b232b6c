"""The elementwise gate kernel."""

import torch
from torch import Tensor

from fastspeech.ops.native.library import call, require
from fastspeech.ops.native.operators import operator

# In the order of `Gate` in csrc/gates.h, each with its number of inputs.
_GATES = {
    "tanh_gradient": 2,
    "tanh_gradient_mul": 3,
    "sigmoid_gradient": 2,
    "sigmoid_gradient_mul": 3,
    "u_gate": 3,
}


def _without_overlap(source: Tensor, target: Tensor) -> Tensor:
    """Return `source`, or a copy if writing to `target` would change elements not yet read."""
    shift = abs(source.data_ptr() - target.data_ptr())
    return source.clone() if 0 < shift < target.nbytes else source


@operator("gate_(Tensor(a!) target, str name, Tensor[] inputs) -> ()", lambda *_: None)
def gate_(target: Tensor, name: str, inputs: list[Tensor]) -> None:
    if _GATES.get(name) != len(inputs):
        raise ValueError(f"There is no gate {name!r} of {len(inputs)} inputs.")
    dense = target if target.is_contiguous() else target.new_empty(target.shape)
    given = [
        _without_overlap(require("An input", x, dense.shape, dense.dtype), dense) for x in inputs
    ]
    call("gate", dense.dtype, [*_GATES].index(name), dense, *[*given, None][:3], dense.numel())
    if dense is not target:
        target.copy_(dense)
    elif not target.is_inference():
        torch.autograd.graph.increment_version(target)  # or a backward pass might read it unawares
