"""Winograd's convolution with native transforms and torch's products, and `PackedConv`."""

from functools import partial

import pytest
import torch
from torch.nn import functional

from fastspeech.ops import PackedConv, Packing, ZMDropout, native, reference
from fastspeech.ops.native import winograd

pytestmark = pytest.mark.usefixtures("tile")


def case(lengths, inputs, outputs):
    packing = Packing.of(lengths)
    shapes = [(packing.rows, inputs), (3, inputs, outputs), (outputs,)]
    return packing, [torch.randn(shape) for shape in shapes]


def test_each_clip_gets_an_ordinary_convolution(kernels):
    packing, (x, _, _) = case([5, 1, 10], 6, 7)
    x[~packing.mask] = torch.nan
    layer = PackedConv(6, 7)
    torch.nn.init.normal_(layer.bias)
    for clip, result in zip(packing.unpack(x), packing.unpack(layer(x, packing)), strict=True):
        expected = functional.conv1d(clip.T, layer.weight.permute(2, 1, 0), layer.bias, padding=1)
        torch.testing.assert_close(result, expected.T)


@pytest.mark.parametrize("lengths", [[1], [2], [3], [4], [5], [6], [3, 1, 6]])
def test_gradients_are_exact_at_every_tile_remainder(lengths):
    packing, inputs = case(lengths, 3, 2)
    leaves = [x.double().requires_grad_() for x in inputs]
    assert torch.autograd.gradcheck(partial(native.conv, mask=packing.mask), leaves)


# Winograd trades multiplications for rounding error, which shows only in fp32.
@pytest.mark.parametrize(
    ("dtype", "times"), [(torch.float32, 8), (torch.float16, 1), (torch.bfloat16, 1)]
)
@pytest.mark.parametrize(("inputs", "outputs"), [(37, 11), (128, 1030), (530, 64)])
def test_native_matches_reference(compare_errors, dtype, times, inputs, outputs):
    packing, tensors = case([70, 1, 131], inputs, outputs)
    ours, plain = (partial(kernels.conv, mask=packing.mask) for kernels in (native, reference))
    compare_errors(ours, plain, tensors, dtype, times)


@pytest.mark.parametrize("p", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("outputs", [11, 1030])
def test_relu_and_dropout_in_the_same_pass(compare_results, p, outputs):
    packing, tensors = case([20, 1, 9], 5, outputs)
    options = {"mask": packing.mask, "p": p, "seed": torch.tensor([99])}
    forms = [partial(kernels.conv_relu_dropout, **options) for kernels in (native, reference)]
    compare_results(*forms, tensors, torch.float64)


def test_half_results_overflow_as_on_a_gpu(kernels):
    layer, packing = PackedConv(4, 16).half(), Packing.of([8])
    torch.nn.init.constant_(layer.weight, 100)
    assert layer(torch.full((9, 4), 100.0).half(), packing)[:8].isinf().all()


def test_autocast_does_not_change_what_the_kernel_reads():
    packing, inputs = case([9], 5, 6)
    expected = native.conv(*inputs, packing.mask)
    with torch.autocast("cpu"):
        assert torch.equal(native.conv(*inputs, packing.mask), expected)


def test_wrong_shapes_and_types_never_reach_a_pointer():
    packing, (x, weight, bias) = case([9], 5, 6)
    for arguments in [
        (x[:, :4], weight, bias, packing.mask),
        (x, weight.half(), bias, packing.mask),
        (x, weight, bias[:3], packing.mask),
        (x, weight, bias, packing.mask[:5]),
    ]:
        with pytest.raises(ValueError, match="must be"):
            native.conv(*arguments)


@pytest.mark.parametrize("dropout", [None, ZMDropout(0.5).eval()])
def test_a_frozen_layer_gives_the_same_without_transforming_again(monkeypatch, dtype, dropout):
    packing, (x, _, _) = case([9, 4], 5, 6)
    layer, x = PackedConv(5, 6).to(dtype), x.to(dtype)
    expected = layer(x, packing, dropout)
    layer.freeze()
    monkeypatch.delattr(winograd, "_weight_planes")
    torch.testing.assert_close(layer(x, packing, dropout), expected)
