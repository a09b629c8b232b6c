"""Building other people's models with our layers in the place of torch's."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.ops.dropout import ZMDropout
from fastspeech.ops.gru import FusedGRU
from fastspeech.ops.native.library import TYPE_CODES
from fastspeech.utils import replace_classes


class DropInDropout(ZMDropout, nn.Dropout):
    """A `ZMDropout` with the arguments of `nn.Dropout`, and so out of place by default.

    In place after ReLU or tanh, dropout would overwrite what their backward pass reads.
    """

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p)
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        plain = input.dtype in TYPE_CODES and not input.is_nested and input.layout == torch.strided
        if not (plain and input.is_contiguous()):  # torch's keeps other strides, as callers expect
            return functional.dropout(input, self.p, self.training, self.inplace)
        return super().forward(input) if self.inplace else self.out_of_place(input)


def fused_layers() -> AbstractContextManager[object]:
    """Return a context in which new models get our dropout and GRU, with the same `state_dict`."""
    return replace_classes(
        {
            "torch.nn.Dropout": DropInDropout,
            "torch.nn.modules.transformer.Dropout": DropInDropout,
            "torch.nn.GRU": FusedGRU,
        }
    )
