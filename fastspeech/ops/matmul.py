"""Matrix products by the fastest route that the device has."""

from torch import Tensor

from fastspeech.ops import native
from fastspeech.ops.arithmetic import is_autocast
from fastspeech.ops.backend import kernels_for
from fastspeech.ops.native import matmul_backend


def has_native_products(x: Tensor) -> bool:
    """Whether products with `x` go through `csrc/`, in the arithmetic that is in force."""
    return x.is_cpu and kernels_for(x) is native and matmul_backend.is_native(is_autocast(x))


def bmm(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.bmm`, plus a `[batch, columns]` bias on every row."""
    return kernels_for(left).bmm(left, right, bias)
