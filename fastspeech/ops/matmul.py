"""Matrix products on the selected kernels and matmul backend."""

from torch import Tensor

from fastspeech.ops import native
from fastspeech.ops.arithmetic import is_autocast
from fastspeech.ops.backend import kernels_for
from fastspeech.ops.native import matmul_backend


def uses_native_matmul(x: Tensor) -> bool:
    """Return whether large products with `x` use the matmul in `csrc/`, given autocast."""
    return x.is_cpu and kernels_for(x) is native and matmul_backend.is_native(is_autocast(x))


def bmm(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `torch.bmm(left, right)`, plus a `[batch, columns]` bias on every row."""
    return kernels_for(left).bmm(left, right, bias)
