"""Winograd's convolution with its products in the same CPU kernel."""

from functools import partial

import pytest
import torch

from fastspeech.ops.native import fused_conv


@pytest.fixture
def fused_case(conv_case):
    return partial(conv_case, kernel=fused_conv.conv)


# Winograd trades multiplications for rounding error, which shows only in fp32.
@pytest.mark.parametrize(
    ("dtype", "times"), [(torch.float32, 8), (torch.float16, 1), (torch.bfloat16, 1)]
)
@pytest.mark.parametrize(
    ("lengths", "inputs", "outputs"),
    [([70, 1, 131], 37, 11), ([70, 131], 128, 1030), ([1300], 400, 390), ([900] * 4, 16, 32)],
)
def test_a_convolution_matches_its_reference(
    tile, fused_case, compare_errors, dtype, times, lengths, inputs, outputs
):
    compare_errors(*fused_case(lengths, inputs, outputs), dtype, times)


@pytest.mark.parametrize("length", range(1, 8))
@pytest.mark.parametrize("activation", [(0.0, 0.0), (0.0, 0.3), (0.0, 1.0), (0.2, 0.0)])
def test_every_activation_at_every_tile_remainder(
    tile, fused_case, compare_results, length, activation
):
    case = fused_case([3, length], 5, 531, *activation)
    compare_results(*case, torch.float32, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(203, 37, 11), (2100, 129, 70), (90, 801, 385)]
)
def test_bf16_products_are_at_most_four_times_as_wrong_as_autocasts(
    fused_case, differentiate, rows, inputs, outputs
):
    ours, plain, tensors = fused_case([rows], inputs, outputs)

    def in_pairs(x, *layer):
        return ours(x.bfloat16(), *layer).float()

    def cast(*tensors):
        return plain(*(x.bfloat16() for x in tensors)).float()

    exact = differentiate(plain, tensors, torch.float64)
    found = (differentiate(form, tensors, torch.float32) for form in (in_pairs, cast))
    for truth, own, autocast in zip(exact, *found, strict=True):
        assert (own - truth).norm() <= 4 * (autocast - truth).norm()


@pytest.mark.parametrize("wanted", [(0,), (1,), (1, 2)])
def test_only_the_gradients_that_are_wanted_are_worked_out(fused_case, wanted):
    call, _, inputs = fused_case([30], 5, 6)
    leaves = [x.clone().requires_grad_(i in wanted) for i, x in enumerate(inputs)]
    every = [x.clone().requires_grad_() for x in inputs]
    for tensors in (leaves, every):
        call(*tensors).sum().backward()
    assert all(torch.equal(leaves[i].grad, every[i].grad) for i in wanted)
    mask = torch.ones(31, dtype=torch.bool)
    arguments = torch.ones(31, 6), *inputs[:2], mask, None, 1.0, 0.0, 0 in wanted, 1 in wanted
    grads = torch.ops.fastspeech.fused_conv_backward(*arguments)
    assert [bool(grad.numel()) for grad in grads] == [0 in wanted, 1 in wanted, 1 in wanted]


def test_wrong_shapes_and_types_never_reach_a_pointer():
    x, weight, bias, mask = torch.ones(9, 5), torch.ones(3, 5, 6), torch.ones(6), torch.ones(9) > 0
    for arguments in [
        (x[:, :4], weight, bias, mask, 1.0, 0.0),
        (x.half(), weight, bias, mask, 1.0, 0.0),
        (x, weight, bias[:3], mask, 1.0, 0.0),
        (x, weight, bias, mask[:5], 1.0, 0.0),
        (x, weight, bias, mask, 0.0, 0.5),
    ]:
        with pytest.raises(ValueError, match="must be"):
            fused_conv.conv(*arguments, None)
