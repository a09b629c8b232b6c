from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from fastspeech.ops import ZMDropout, native, reference
from fastspeech.ops.rng import philox

SEED = torch.tensor([2**62 + 12345])
FORMS = {
    "in place": lambda k, x, y: k.dropout_(x + y, 0.3, SEED.to(x.device)),
    "after relu": lambda k, x, y: k.relu_dropout(x + y, 0.3, SEED.to(x.device)),
    "added": lambda k, x, y: k.dropout_add(x, y, 0.3, SEED.to(x.device)),
}


def test_philox_gives_its_published_answer():
    words = philox(torch.tensor([0]), torch.tensor([0]))
    assert words.tolist() == [[0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [0, 1, 7, 513, 40_001])
def test_native_equals_reference_bit_for_bit(compare_results, device, form, dtype, size):
    inputs = [torch.randn(size, device=device), torch.randn(size, device=device)]
    calls = (partial(FORMS[form], kernels) for kernels in (native, reference))
    compare_results(*calls, inputs, dtype, rtol=0, atol=0)


@pytest.mark.parametrize("form", FORMS)
def test_first_and_second_gradients_are_exact(device, form):
    def squared(x, y):
        return FORMS[form](native, x, y).square()

    inputs = torch.randn(2, 11, dtype=torch.float64, device=device, requires_grad=True).unbind()
    assert torch.autograd.gradcheck(squared, inputs)
    assert torch.autograd.gradgradcheck(squared, inputs)


def test_it_is_at_most_twice_as_wrong_as_torchs(device, dtype):
    x, errors = torch.randn(10_000, device=device).to(dtype), []
    for layer in (ZMDropout(0.25), torch.nn.Dropout(0.25)):
        y = layer(x.clone())
        errors.append((y - x.double() / 0.75)[y != 0].norm())
    assert errors[0] <= max(2 * errors[1], 1e-13)


def test_a_leaf_is_refused_before_it_is_overwritten(kernels):
    x = torch.ones(100, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf"):
        ZMDropout(0.5)(x)
    with pytest.raises(RuntimeError, match="leaf"):
        ZMDropout(0.5)(x.view(10, 10))
    assert x.eq(1).all()


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_the_right_share_is_dropped_independently(kernels, device, p):
    result = ZMDropout(p)(torch.ones(400_000, device=device))
    result = result.cpu()
    dropped = (result == 0).float()
    assert dropped.mean() == pytest.approx(p, abs=0.003)
    assert result.mean() == pytest.approx(1, abs=0.02)
    for lag in (1, 2, 8, 512):
        assert (dropped[lag:] * dropped[:-lag]).mean() == pytest.approx(p * p, abs=0.004)


def test_it_works_in_place_and_saves_only_a_seed():
    x, saved = torch.randn(1000, requires_grad=True) * 1, []
    ZMDropout(0.5)(torch.ones(1))
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), lambda t: t):
        assert ZMDropout(0.5)(x) is x
    assert saved == [1]


def test_a_kept_zero_keeps_its_gradient(kernels, device):
    x = torch.zeros(1000, requires_grad=True, device=device)
    torch.manual_seed(3)
    ZMDropout(0.5)(x * 1).sum().backward()
    torch.manual_seed(3)
    assert torch.equal(x.grad, ZMDropout(0.5)(torch.ones(1000, device=device)))


def test_a_strided_view_changes_only_its_own_elements(kernels, device):
    x = torch.ones(50, 40, device=device)
    ZMDropout(0.5)(x[:, ::2].T)
    assert set(x[:, ::2].unique().tolist()) == {0, 2}
    assert (x[:, 1::2] == 1).all()


def test_the_ends_of_the_range_and_eval_mode(kernels, device):
    assert not ZMDropout(1)(torch.ones(1000, device=device)).any()
    assert ZMDropout(0)(torch.ones(1000, device=device)).eq(1).all()
    layer, x = ZMDropout(0.5).eval(), torch.randn(100, device=device)
    assert torch.equal(layer(x.clone()), x)
    assert torch.equal(layer.after_relu(x), x.relu())
    assert torch.equal(layer.add_to(x, x), 2 * x)


def test_relu_does_not_hide_nan(kernels):
    assert ZMDropout(0.1).after_relu(torch.full((100,), torch.nan)).isnan().sum() > 50


@pytest.mark.parametrize("arguments", [(-0.1,), (1.1,), (0.5, False)])
def test_wrong_arguments_are_refused(arguments):
    with pytest.raises(ValueError):
        ZMDropout(*arguments)


def test_activation_checkpointing_draws_the_same_mask(kernels, device):
    x = torch.ones(1000, requires_grad=True, device=device)
    y = checkpoint(lambda x: ZMDropout(0.5)(x * 1), x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, y)
