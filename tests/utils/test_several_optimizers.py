"""One loss for several optimizers, and a loss that passes through another optimizer's network."""

import copy
import re

import pytest
import torch
from torch import nn
from torch.nn import functional

from fastspeech import modes
from fastspeech.common import files
from fastspeech.utils import MasterWeightOptimizer, Precision, backward

CPU = torch.device("cpu")
HALF = Precision(torch.float16, "dynamic")


def network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 16), nn.LayerNorm(16), nn.Tanh(), nn.Linear(16, outputs))


def prepared(precision, flat=False):
    """Two networks in a row, each with its own optimizer, and an fp32 copy of both."""
    pair = nn.Sequential(network(4, 2), network(2, 1))
    exact = copy.deepcopy(pair)
    sgds = [torch.optim.SGD(part.parameters(), lr=0.1) for part in pair]
    optimizers = precision.prepare_all(pair, [nn.Linear], sgds, flat)
    for optimizer in optimizers:
        optimizer.scale.value.clamp_(max=1024)
    return pair, exact, optimizers


def gradients(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def assert_near(found, expected, share):
    assert (found - expected).norm() <= share * expected.norm()


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("mode", modes.names())
@pytest.mark.usefixtures("every_precision")
def test_a_gan_moves_as_it_does_in_plain_pytorch(mode, flat):
    precision = modes.build(modes.named(mode))
    pair, exact, optimizers = prepared(precision, flat)
    start = [nn.utils.parameters_to_vector(part.parameters()).detach() for part in exact]
    plain = [torch.optim.SGD(part.parameters(), lr=0.1) for part in exact]

    def generator_loss(gan, noise, _):
        return functional.softplus(-gan(noise).float()).mean()

    def critic_loss(gan, noise, real):  # nothing is detached, so it too passes through both
        return functional.softplus(torch.cat([gan(noise), -gan[1](real)]).float()).mean()

    for noise, real in zip(torch.randn(5, 32, 4), torch.randn(5, 32, 2) + 2, strict=True):
        for loss, ours, theirs in zip(
            (generator_loss, critic_loss), optimizers, plain, strict=True
        ):
            with precision.forward(CPU):
                value = loss(pair, noise, real)
            precision.backward(value, ours)
            precision.step(ours)
            exact.zero_grad()
            loss(exact, noise, real).backward()
            theirs.step()

    rounding = torch.finfo(precision.autocast or precision.weights).eps
    for part, twin, optimizer, first in zip(pair, exact, optimizers, start, strict=True):
        found = nn.utils.parameters_to_vector(map(optimizer.master, part.parameters()))
        expected = nn.utils.parameters_to_vector(twin.parameters())
        assert_near(found - first, expected - first, max(4 * rounding, 1e-5))


@pytest.mark.parametrize("flat", [False, True])
def test_optimizers_with_other_scales_and_earlier_gradients_share_one_pass(flat):
    pair, exact, (first, second) = prepared(HALF, flat)
    second.scale.value.fill_(32)
    x, passes = torch.randn(8, 4), []
    backward(pair[0](x).square().mean(), first)
    output = pair(x)
    output.register_hook(passes.append)
    backward(output.square().mean(), first, second)
    (exact[0](x).square().mean() + exact(x).square().mean()).backward()
    for optimizer in (first, second):
        optimizer.unscale_()
    assert_near(gradients(pair), gradients(exact), 0.004)
    assert len(passes) == 1 and first.scale.value == second.scale.value == 32


def test_an_overflow_is_skipped_only_by_the_optimizer_that_has_it():
    pair, _, optimizers = prepared(HALF)
    pair[0][0].weight.register_hook(lambda gradient: gradient * torch.inf)
    backward(pair(torch.randn(8, 4)).mean(), *optimizers)
    for optimizer in optimizers:
        HALF.step(optimizer)
    assert [(int(o.applied_steps), int(o.scale.value)) for o in optimizers] == [(0, 512), (1, 1024)]


def test_masters_of_every_optimizer_start_from_the_unrounded_weights():
    pair, exact, optimizers = prepared(HALF)
    for part, twin, optimizer in zip(pair, exact, optimizers, strict=True):
        assert optimizer.master(part[0].weight).equal(twin[0].weight)


def test_optimizers_that_cannot_share_a_pass_are_refused():
    weight, other = (nn.Parameter(torch.ones(2)) for _ in range(2))
    first, twin = (MasterWeightOptimizer(torch.optim.SGD([weight]), 8) for _ in range(2))
    with pytest.raises(ValueError, match="same loss_scale"):
        backward(weight.sum(), first, MasterWeightOptimizer(torch.optim.SGD([other])))
    with pytest.raises(ValueError, match="more than one"):
        backward(weight.sum(), first, twin)
    with pytest.raises(TypeError, match="Name the optimizers"):
        backward(weight.sum())


@pytest.mark.parametrize("flat", [False, True])
def test_after_unscale_torchs_own_clipping_is_right_for_every_layer(flat):
    model = network(4, 1)
    exact, x = copy.deepcopy(model), torch.randn(8, 4)
    optimizer = HALF.prepare(model, [nn.Linear], torch.optim.SGD(model.parameters(), lr=1), flat)
    optimizer.scale.value.fill_(1024)
    plain = torch.optim.SGD(exact.parameters(), lr=1)
    for _ in range(2):
        optimizer.backward(model(x).square().mean())
        optimizer.unscale_()
        exact.zero_grad()
        exact(x).square().mean().backward()
        norms = [nn.utils.clip_grad_norm_(each.parameters(), 0.1) for each in (model, exact)]
        assert norms[1] > 0.2
        assert_near(*norms, 0.004)
        optimizer.step()
        plain.step()
    for ours, theirs in zip(model.parameters(), exact.parameters(), strict=True):
        torch.testing.assert_close(optimizer.master(ours), theirs, rtol=0, atol=5e-4)


def test_the_documented_gan_learns_where_the_real_points_are():
    page = (files.bundled("docs") / "precision.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1], example := {})
    assert example["generator"][0].weight.dtype == torch.float16
    made = example["generator"](torch.randn(1000, 4))
    torch.testing.assert_close(made.mean(dim=0), torch.full([2], 2.0), atol=0.7, rtol=0)
