from functools import partial

import pytest
import torch
from torch import nn

from fastspeech.ops import ZMDropout, native, reference

SEED = torch.tensor([2**62 + 7])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("rows", "width"), [(300, 384), (1100, 26), (9, 2048), (3, 2050)])
@pytest.mark.parametrize("form", ["within", "first", "last"])
def test_it_is_at_most_twice_as_far_from_fp64_as_torch(
    norm_case, compare_errors, device, dtype, rows, width, form
):
    compare_errors(*norm_case(rows, width, form, device), dtype, 2)


def test_a_large_mean_costs_no_digits(norm_case, compare_errors, device):
    *calls, inputs = norm_case(40, 384, "last", device)
    compare_errors(*calls, [inputs[0] + 1000, *inputs[1:]], torch.float32, 2)


def test_gradients_are_exact(norm_case, device):
    call, _, inputs = norm_case(5, 11, "within", device)
    assert torch.autograd.gradcheck(call, [x.double().requires_grad_() for x in inputs])


def test_the_sum_alone_has_a_gradient():
    x, layer = torch.randn(4, 8, requires_grad=True), (torch.ones(8), torch.zeros(8), 1e-5)
    totals = [k.add_norm(x, 2 * x, *layer, 0.3, SEED, x.dtype)[0] for k in (native, reference)]
    torch.testing.assert_close(*(torch.autograd.grad(total.sum(), x) for total in totals))


@pytest.mark.parametrize("training", [True, False])
def test_the_layer_gives_what_its_three_parts_give(kernels, training):
    dropout, norm = ZMDropout(0.25).train(training), nn.LayerNorm(16)
    residual, x = torch.randn(30, 16), torch.randn(30, 16).half()
    torch.manual_seed(3)
    expected = dropout.add_to(residual, x)
    torch.manual_seed(3)
    found = dropout.add_and_norm(residual, x, norm, torch.float16)
    torch.testing.assert_close(found, (expected, norm(expected).half()))


def test_wrong_shapes_and_types_never_reach_a_pointer():
    x, ones = torch.ones(4, 8), torch.ones(8)
    call = partial(native.add_norm, eps=1e-5, p=0.1, seed=SEED)
    for *tensors, dtype in [
        (x, x[:3], ones, ones, torch.float32),
        (x, x, ones[:7], ones, torch.float32),
        (x, x, ones, ones.half(), torch.float32),
        (x, x.half(), ones, ones, torch.bfloat16),
        (x.half(), x.half(), ones.half(), ones.half(), torch.float16),
    ]:
        with pytest.raises(ValueError, match=r"must be|cannot take"):
            call(*tensors, dtype=dtype)
