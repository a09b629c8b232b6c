"""Flat buffers: many tensors as views of a few, so that one kernel can cover them all."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

_ALIGNMENT = 256  # elements; each view starts where a fresh allocation could


def _buffer_for(tensors: Sequence[Tensor], dtype: torch.dtype) -> tuple[Tensor, list[Tensor]]:
    """Return a buffer of zeros, and an aligned view of it in the shape of each tensor."""
    room = [-(-tensor.numel() // _ALIGNMENT) * _ALIGNMENT for tensor in tensors]
    buffer = tensors[0].new_zeros(sum(room), dtype=dtype)
    parts = zip(buffer.split(room), tensors, strict=True)
    return buffer, [part[: tensor.numel()].view(tensor.shape) for part, tensor in parts]


def _flatten_in_place(tensors: Sequence[Tensor]) -> Tensor:
    """Move the tensors' data into one new buffer, and return that buffer."""
    buffer, views = _buffer_for(tensors, tensors[0].dtype)
    for tensor, view in zip(tensors, views, strict=True):
        tensor.data = view.copy_(tensor.data)
    return buffer


class FlatBuffers:
    """An fp32 buffer of all gradients, and two for each half dtype: its weights and their masters.

    `starts` has the offset in `gradients` of each of `parameters`, and then the buffer's length.
    """

    def __init__(self, trained: Sequence[Tensor], masters: Mapping[Tensor, Tensor]) -> None:
        """Flatten `trained`, the optimizer's tensors. `masters` maps half parameters to theirs."""
        if len({tensor.device for tensor in trained}) != 1:
            raise ValueError("Flat buffers need all the parameters on one device.")
        self.gradients, views = _buffer_for(trained, torch.float32)
        half_of = {master: half for half, master in masters.items()}
        self._slots = [(half_of.get(t, t), t, view) for t, view in zip(trained, views, strict=True)]
        self.parameters = [parameter for parameter, _, _ in self._slots]  # the model's own
        self.starts = [*(int(view.storage_offset()) for view in views), len(self.gradients)]
        self._copies = []
        for dtype in dict.fromkeys(half.dtype for half in masters):
            halves = [half for half in masters if half.dtype == dtype]
            wide = [masters[half] for half in halves]
            self._copies.append((_flatten_in_place(halves), _flatten_in_place(wide)))

    def collect_gradients(self, slots: slice = slice(None)) -> None:
        """Move the gradients of `parameters[slots]` into the buffer, accumulating in fp32."""
        moves = defaultdict(list)  # (view, gradient) pairs, by whether to add and by type
        for parameter, trained, view in self._slots[slots]:
            grad = parameter.grad
            if grad is None and trained.grad is None:
                view.zero_()  # or an earlier step's would count in the norm
            elif grad is not None and grad is not view:
                moves[trained.grad is view, grad.dtype].append((view, grad.to_dense()))
                parameter.grad = None
                trained.grad = view
        for (adding, _), pairs in moves.items():  # one type at a time takes few kernel launches
            views, grads = zip(*pairs, strict=True)
            (torch._foreach_add_ if adding else torch._foreach_copy_)(views, grads)

    def attach(self) -> None:
        """Set each trained tensor's `.grad` to its view of the buffer, whatever that now holds."""
        for _, trained, view in self._slots:
            trained.grad = view

    def norm(self) -> Tensor:
        """Return the L2 norm of all the gradients."""
        # In two stages, since a CPU sums one long row on one thread and rounds badly.
        return self.gradients.view(-1, _ALIGNMENT).norm(dim=1).double().norm().float()

    def copy_to_model(self) -> None:
        for halves, masters in self._copies:
            halves.copy_(masters)
