from functools import partial

import pytest
import torch

from fastspeech.ops import Packing, native, reference
from fastspeech.ops.native import winograd


@pytest.fixture(params=[torch.float64, torch.float32, torch.float16, torch.bfloat16], ids=str)
def dtype(request):
    return request.param


@pytest.fixture
def gru_case():
    """Make a GRU layer as the native kernel and as the reference, with inputs for both."""

    def make(hidden, lengths=(9, 1, 4), device="cpu"):
        packing, gates = Packing.of(lengths).to(device), (2, 3 * hidden)
        shapes = [(packing.rows, 3), (2, len(lengths), hidden), (*gates, 3), (*gates, hidden)]
        inputs = [torch.randn(shape).to(device) / hidden**0.5 for shape in [*shapes, gates, gates]]
        calls = [
            lambda x, initial, *weights, k=kernels: k.gru(x, weights, initial, packing.spans)
            for kernels in (native, reference)
        ]
        return *calls, inputs

    return make


@pytest.fixture
def conv_case():
    """Make a convolution as a native kernel and as the reference, with inputs for both."""

    def make(lengths, inputs, outputs, slope=1.0, p=0.0, kernel=native.direct_conv, device="cpu"):
        mask, seed = Packing.of(lengths).mask.to(device), torch.tensor([99], device=device)
        weight = torch.randn(3, inputs, outputs) / (3 * inputs) ** 0.5
        bias = torch.randn(outputs)
        if slope < 1:  # move ReLU's input away from zero, where rounding would decide its sign
            bias += 10 * (-1) ** torch.arange(outputs)
        calls = [
            lambda *tensors, conv=conv: conv(*tensors, mask, slope, p, seed)
            for conv in (kernel, reference.direct_conv)
        ]
        return *calls, [x.to(device) for x in (torch.randn(len(mask), inputs), weight, bias)]

    return make


@pytest.fixture
def norm_case():
    """Make `add_norm` as the native kernel and as the reference, with inputs for both.

    The form is its place in a stack: the "first" has nothing to add, and the "last" stays wide.
    """

    def call(kernels, form, residual, x, weight, bias):
        wide, seed = torch.promote_types(x.dtype, torch.float32), torch.tensor([7], device=x.device)
        residual, weight, bias = (each.to(wide) for each in (residual, weight, bias))
        residual, added = (residual + x, None) if form == "first" else (residual, x)
        dtype = wide if form == "last" else x.dtype
        total, normed = kernels.add_norm(residual, added, weight, bias, 1e-5, 0.3, seed, dtype)
        assert (total.dtype, normed.dtype) == (wide, dtype)
        return (normed if form == "last" else torch.cat([total, normed])).to(x.dtype)

    def make(rows, width, form, device="cpu"):
        inputs = [torch.randn(shape).to(device) for shape in [(rows, width)] * 2 + [(width,)] * 2]
        return partial(call, native, form), partial(call, reference, form), inputs

    return make


@pytest.fixture
def differentiate():
    """Call a function on copies of its inputs in `dtype`, and return its output and gradients."""

    def run(function, inputs, dtype):
        leaves = [x.detach().to(dtype, copy=True).requires_grad_() for x in inputs]
        output = function(*leaves)
        assert output.dtype == dtype
        # Quarters are exact in every type, so all of them are asked for the same gradient.
        grad = torch.randint(-4, 5, output.shape, generator=torch.Generator().manual_seed(1)) / 4
        return [output.detach(), *torch.autograd.grad(output, leaves, grad.to(output))]

    return run


@pytest.fixture
def compare_errors(differentiate):
    """Assert that a kernel's errors against fp64 are at most `times` those of its reference."""

    def compare(kernel, reference, inputs, dtype, times):
        inputs = [x.to(dtype) for x in inputs]
        exact = differentiate(reference, inputs, torch.float64)
        found = (differentiate(function, inputs, dtype) for function in (kernel, reference))
        for truth, ours, plain in zip(exact, *found, strict=True):
            floor = torch.finfo(dtype).eps * truth.norm() / 2
            assert (ours - truth).norm() <= times * max((plain - truth).norm(), floor)

    return compare


@pytest.fixture(params=[4, 6])
def tile(request, monkeypatch):
    """Force Winograd's F(4,3), then F(6,3), whatever the number of rows."""
    monkeypatch.setattr(winograd, "tile_for", lambda _: request.param)


@pytest.fixture
def compare_results(differentiate):
    """Assert that a kernel and its reference give close outputs and gradients in `dtype`."""

    def compare(kernel, reference, inputs, dtype, **tolerances):
        found = (differentiate(function, inputs, dtype) for function in (kernel, reference))
        torch.testing.assert_close(*found, **tolerances)

    return compare
