"""A quick comparison of each native kernel with its reference, made before the first use."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from fastspeech.ops import native, reference
from fastspeech.ops.arithmetic import widen
from fastspeech.ops.native import fused_conv
from fastspeech.ops.native.attention import attention
from fastspeech.ops.native.matmul import matmul
from fastspeech.ops.packing import Packing
from fastspeech.utils.tf32 import allow_tf32_exclusively, cpu_matmul_is_exact

# Errors as a share of the largest value. For halves, these allow a few roundings.
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-12, torch.float16: 4e-3, torch.bfloat16: 3e-2}
REMEDY = "Build it with another compiler, named in CXX or CUDA_HOME."

_LENGTHS = (6, 1, 9)
_GRU_WIDTHS = (23, 67, 131, 259)  # one for each of a GPU's three kernels, and one for gru_steps


class KernelCheck(NamedTuple):
    """One kernel's error in one dtype, as a share of the reference's largest value."""

    kernel: str
    dtype: torch.dtype
    error: float

    @property
    def passed(self) -> bool:
        return self.error <= TOLERANCES[self.dtype]


class _Case(NamedTuple):
    """One call to compare, and the shapes of its random inputs."""

    kernel: str
    call: Callable[..., Tensor]  # takes `native` or `reference`, then the inputs
    shapes: list[tuple[int, ...]]
    differentiable: bool = True


def _seed(x: Tensor) -> Tensor:
    return torch.tensor([0x0123456789ABCDEF], device=x.device)


def _gate(name: str, kernels: ModuleType, *inputs: Tensor) -> Tensor:
    target = torch.empty_like(inputs[0])
    kernels.gate_(target, name, list(inputs))
    return target


def _gru(kernels: ModuleType, x: Tensor, initial: Tensor, *weights: Tensor) -> Tensor:
    scaled = [weight / 4 for weight in weights]  # or a wide recurrence magnifies its rounding
    return kernels.gru(x, scaled, initial, Packing.of(_LENGTHS).to(x.device).spans)


def _away_from_zero(bias: Tensor) -> Tensor:
    """Shift a bias so that ReLU's inputs avoid zero, where rounding would decide the gradient."""
    return bias + 4 * (-1) ** torch.arange(len(bias), device=bias.device)


def _conv(mask: Tensor, kernels: ModuleType, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    fused = kernels.conv_relu_dropout(x, weight / 4, _away_from_zero(bias), mask, 0.3, _seed(x))
    return torch.cat([kernels.conv(x, weight, bias, mask), fused])


def _direct_conv(
    mask: Tensor, kernels: ModuleType, x: Tensor, weight: Tensor, bias: Tensor
) -> Tensor:
    return kernels.direct_conv(
        x, weight / 4, _away_from_zero(bias), mask.to(x.device), 0.0, 0.3, _seed(x)
    )


def _masked_bias_relu(mask: Tensor, kernels: ModuleType, x: Tensor, bias: Tensor) -> Tensor:
    return kernels.masked_bias_relu(x, _away_from_zero(bias), mask.to(x.device), 0.2)


def _fused_conv(
    mask: Tensor, kernels: ModuleType, x: Tensor, weight: Tensor, bias: Tensor
) -> Tensor:
    conv = fused_conv.conv if kernels is native else reference.direct_conv
    return conv(x, weight / 4, _away_from_zero(bias), mask, 0.0, 0.3, _seed(x))


def _add_norm(kernels: ModuleType, x: Tensor, *others: Tensor) -> Tensor:
    residual, weight, bias = map(widen, others)
    total, normed = kernels.add_norm(residual, x, weight, bias, 1e-5, 0.3, _seed(x), x.dtype)
    return torch.cat([total.to(x.dtype), normed])


def _matmul(kernels: ModuleType, left: Tensor, right: Tensor, bias: Tensor) -> Tensor:
    return (matmul if kernels is native else reference.bmm)(left, right.mT, bias)


def _attention(kernels: ModuleType, qkv: Tensor) -> Tensor:
    packing = Packing.of([*_LENGTHS, 101])
    if kernels is native:
        return attention(qkv, packing.spans)
    return reference.attention(qkv, packing) * packing.mask[:, None, None]


def _cases(device: torch.device, dtype: torch.dtype) -> Iterator[_Case]:
    """Yield a case for each kernel, in odd sizes that cover more than one block of threads."""
    mask = Packing.of(_LENGTHS).mask
    x, wide = (len(mask), 37), (len(mask), 137)
    yield _Case("dropout", lambda k, x: k.dropout_(x.clone(), 0.3, _seed(x)), [wide])
    yield _Case("relu_dropout", lambda k, x: k.relu_dropout(x, 0.3, _seed(x)), [wide])
    yield _Case("dropout_add", lambda k, x, y: k.dropout_add(x, y, 0.3, _seed(x)), [wide, wide])
    for name, formula in reference.GATES.items():
        yield _Case(name, partial(_gate, name), [wide] * formula.__code__.co_argcount, False)
    for hidden in _GRU_WIDTHS:
        gates = (2, 3 * hidden)
        shapes = [x, (2, len(_LENGTHS), hidden), (*gates, 37), (*gates, hidden), gates, gates]
        yield _Case(f"gru of {hidden}", _gru, shapes)
    yield _Case("add_norm", _add_norm, [(len(mask), 267)] * 2 + [(267,)] * 2)
    yield _Case("masked_bias_relu", partial(_masked_bias_relu, mask), [(len(mask), 136), (136,)])
    for name, outputs in (("widening", 120), ("narrowing", 11)):
        yield _Case(f"{name} conv", partial(_direct_conv, mask), [x, (3, 37, outputs), (outputs,)])
    if device.type == "cpu":
        for tile, repeats in ((4, 1), (6, 53)):
            repeated = mask.repeat(repeats)
            shapes = [(len(repeated), 37), (3, 37, 11), (11,)]
            yield _Case(f"conv F({tile},3)", partial(_conv, repeated), shapes)
            if dtype != torch.float64:
                yield _Case(f"fused conv F({tile},3)", partial(_fused_conv, repeated), shapes)
    if device.type == "cpu" and dtype == torch.float32:
        yield _Case("matmul", _matmul, [(2, 199, 37), (2, 83, 37), (2, 83)])
        yield _Case("attention", _attention, [(len(mask) + 102, 3, 2, 21)])


def _error(case: _Case, dtype: torch.dtype, device: torch.device) -> float:
    """Return the worst error of the output and the gradients, against the reference on the CPU."""
    generator = torch.Generator().manual_seed(0)  # the caller's random stream must not move

    def random(shape: tuple[int, ...]) -> Tensor:
        return (0.3 * torch.randn(shape, generator=generator, dtype=torch.float32)).to(dtype)

    given, grad, found = [random(shape) for shape in case.shapes], None, []
    for kernels, where in ((native, device), (reference, torch.device("cpu"))):
        inputs = [x.to(where, copy=True).requires_grad_(case.differentiable) for x in given]
        results = [case.call(kernels, *inputs)]
        if case.differentiable:
            grad = random(results[0].shape) if grad is None else grad
            results += torch.autograd.grad((results[0] * grad.to(where)).sum(), inputs)
        found.append([result.detach().cpu().double() for result in results])
    errors = [(a - b).abs().max() / b.abs().max() for a, b in zip(*found, strict=True)]
    return float(torch.stack(errors).max())


def compare_kernels(device: torch.device, dtypes: Iterable[torch.dtype]) -> list[KernelCheck]:
    """Compare every native kernel with its reference, in each dtype.

    Raises `KernelError` if the kernels cannot be built or launched.
    """
    # This runs inside the first layer that wants a kernel, under whatever the caller has set.
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast(device.type, enabled=False),
        torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved),
        torch.device("cpu"),
        nullcontext()
        if device.type == "cpu" and cpu_matmul_is_exact()
        else allow_tf32_exclusively(False),
    ):
        return [
            KernelCheck(case.kernel, dtype, _error(case, dtype, device))
            for dtype in dtypes
            for case in _cases(device, dtype)
        ]
