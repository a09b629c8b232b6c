"""A linear layer that is also fast on a CPU, in half precision too."""

from torch import Tensor, nn
from torch.nn import functional

from fastspeech.ops.arithmetic import for_product, rounded
from fastspeech.ops.native import matmul
from fastspeech.ops.products import bmm


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        x, weight = for_product(input), for_product(self.weight)
        bias = None if self.bias is None else for_product(self.bias)
        if self.training and x.dim() == 2 and matmul.suits(x, weight.T):
            product = bmm(x[None], weight.T[None], None if bias is None else bias[None])
            return rounded(product.squeeze(0), input)
        return rounded(functional.linear(x, weight, bias), input)
