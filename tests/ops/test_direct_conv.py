"""The direct convolution, which a GPU uses, and whose kernels the CPU has too."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fastspeech.model.discriminator import BandCritic
from fastspeech.ops import PackedConv, Packing, ZMDropout

SIZES = [(37, 136), (136, 37), (21, 21), (24, 600)]
ACTIVATIONS = [(1.0, 0.0), (0.0, 0.0), (0.0, 0.3), (0.2, 0.0)]


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_it_is_the_references_convolution(conv_case, compare_results, device, sizes, activation):
    case = conv_case([20, 1, 139], *sizes, *activation, device=device)
    compare_results(*case, torch.float64, rtol=1e-12, atol=1e-12)


# A GPU rounds each tap's product, where the reference rounds only their sum.
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("activation", [(1.0, 0.0), (0.0, 0.3)])
def test_it_is_at_most_twice_as_far_from_fp64(
    conv_case, compare_errors, device, dtype, sizes, activation
):
    compare_errors(*conv_case([70, 1, 131], *sizes, *activation, device=device), dtype, 2)


@pytest.mark.parametrize("sizes", SIZES[:2])
def test_what_a_separator_holds_reaches_no_row(conv_case, device, sizes):
    call, _, (x, *layer) = conv_case([3, 1, 4], *sizes, device=device)
    spoilt = x.clone()
    spoilt[[3, 5, 10]] = torch.nan
    assert torch.equal(call(spoilt, *layer), call(x, *layer))


def test_no_tensor_is_wider_than_the_wide_side():
    widths = set()

    class Widths(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            result = operator(*args, **(kwargs or {}))
            widths.update(x.numel() / 1001 for x in tree_leaves(result) if 1001 in x.shape)
            return result

    packing, x = Packing.of([1000]).to("meta"), torch.empty(1001, 8, device="meta")
    expand, contract = PackedConv(8, 32).to("meta"), PackedConv(32, 8).to("meta")
    with Widths():
        contract(expand(x.requires_grad_(), packing, ZMDropout(0.1)), packing).sum().backward()
    assert max(widths) == 32


@pytest.mark.parametrize("sizes", [(16, 8, 24), (80, 80, 24), (16, 8, 5)])
def test_a_critics_two_layouts_give_the_same_scores_and_gradients(kernels, device, sizes):
    critic, mask = (
        BandCritic(*sizes, layers=3).to(device, torch.float64),
        Packing.of([20, 1, 9]).mask,
    )
    for shift in (critic.band, critic.first.bias, *(layer.bias for layer in critic.layers)):
        torch.nn.init.normal_(shift)
    bands = torch.randn(len(mask), len(critic.band), sizes[0], dtype=torch.float64)
    bands[~mask] = 1e6
    bands, mask, found = bands.to(device).requires_grad_(), mask.to(device), []
    for score in (critic._bands_side_by_side, critic._bands_end_to_end):
        scores = score(bands, mask)[mask]
        grads = torch.autograd.grad(scores.square().sum(), [bands, *critic.parameters()])
        found.append([scores, *grads])
    torch.testing.assert_close(*found, rtol=1e-10, atol=1e-10)


def test_a_convolution_on_bands_copies_none_of_its_rows(device):
    copied = []

    class Copies(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.__name__.startswith(("clone", "copy_", "_to_copy")):
                copied.append(args[0].shape)
            return operator(*args, **(kwargs or {}))

    layer, mask = PackedConv(8, 16).to(device), Packing.of([1000]).mask.to(device)
    x = torch.randn(1001, 3, 8, device=device, requires_grad=True)
    grad = torch.ones_like(layer.on_bands(x, mask, 0.2))
    with Copies():
        [x_grad] = torch.autograd.grad(layer.on_bands(x, mask, 0.2), x, grad)
    assert copied and not [shape for shape in copied if 1001 in shape] and x_grad.is_contiguous()
