"""A linear layer that is also fast on a CPU, in half precision too."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.ops.arithmetic import for_product, is_autocast, rounded
from fastspeech.ops.matmul import bmm
from fastspeech.ops.native import matmul


class Linear(nn.Linear):
    """An `nn.Linear` that on a CPU multiplies halves in fp32, and trains with the native matmul."""

    def forward(self, input: Tensor) -> Tensor:
        x, weight = for_product(input), for_product(self.weight)
        bias = None if self.bias is None else for_product(self.bias)
        if self.training and x.dim() == 2 and matmul.is_faster_for(x, weight.T):
            product = bmm(x[None], weight.T[None], None if bias is None else bias[None])
            return rounded(product.squeeze(0), input)
        if self.training and x.dim() == 2 and len(weight) == 1 and x.is_cpu and not is_autocast(x):
            # As a matrix product its gradient has a depth of one, at which MKL is ten times slower.
            product = torch.mv(x, weight[0])[:, None]
            return rounded(product if bias is None else product + bias, input)
        return rounded(functional.linear(x, weight, bias), input)
