import copy

import pytest
import torch
from torch import nn

from fastspeech.utils import MasterWeightOptimizer, Precision, cast_model_to_half
from fastspeech.utils.loss_scale import GROWTH_INTERVAL, LossScale


def half_weight(value=1.0):
    return nn.Parameter(torch.full((4,), value, dtype=torch.float16))


def take_step(optimizer, loss):
    optimizer.backward(loss)
    optimizer.step()
    optimizer.zero_grad()


def test_updates_too_small_for_a_half_add_up():
    plain, mastered = half_weight(), half_weight()
    stalled = torch.optim.SGD([plain], lr=1e-4)
    optimizer = MasterWeightOptimizer(torch.optim.SGD([mastered], lr=1e-4), loss_scale=8)
    for _ in range(100):
        plain.grad = torch.ones_like(plain)
        stalled.step()
        take_step(optimizer, mastered.sum())
    assert plain[0] == 1
    assert mastered[0].item() == pytest.approx(0.99, abs=5e-4)


@pytest.mark.parametrize(("scale", "moved"), [(1, 0.0), ("dynamic", 1e-2)])
def test_loss_scaling_saves_tiny_gradients(scale, moved):
    weight = half_weight(0)
    optimizer = MasterWeightOptimizer(torch.optim.SGD([weight], lr=1e6), scale)
    take_step(optimizer, weight.float().sum() * -1e-8)
    assert weight[0].item() == pytest.approx(moved, rel=1e-2)


@pytest.mark.parametrize("fused", [False, True])
def test_an_overflow_skips_the_step_and_halves_the_scale(fused):
    weight = half_weight()
    optimizer = MasterWeightOptimizer(torch.optim.AdamW([weight], lr=0.1, fused=fused))
    take_step(optimizer, weight.float().sum() * 0.01)
    before = copy.deepcopy(optimizer.state_dict())
    take_step(optimizer, weight.float().sum() * 100)
    after = optimizer.state_dict()
    torch.testing.assert_close(after["masters"], before["masters"], rtol=0, atol=0)
    torch.testing.assert_close(after["optimizer"]["state"], before["optimizer"]["state"])
    assert (after["applied_steps"], after["loss_scale"]) == (1, before["loss_scale"] / 2)


def test_the_scale_grows_after_a_clean_stretch():
    scale = LossScale("dynamic", torch.device("cpu"))
    for _ in range(GROWTH_INTERVAL - 1):
        scale.update(torch.tensor(False))
    assert scale.value == 2**16
    scale.update(torch.tensor(False))
    assert scale.value == 2**17


def test_clipping_sees_unscaled_gradients_summed_in_fp32():
    weight = half_weight(0)
    optimizer = MasterWeightOptimizer(torch.optim.SGD([weight], lr=1), loss_scale=32)
    optimizer.backward(weight.float().sum() * 1024)
    optimizer.backward(weight.float().sum() * 0.25)
    assert optimizer.clip_grad_norm_(1.0) == 2 * 1024.25
    optimizer.step()
    assert weight.tolist() == [-0.5] * 4


@pytest.mark.parametrize("flat", [False, True])
def test_torchs_own_clipping_sees_true_gradients(flat):
    weight, exact = half_weight(0), nn.Parameter(torch.zeros(5))
    optimizer = MasterWeightOptimizer(torch.optim.SGD([weight, exact], lr=1), 32, flat=flat)
    for factor in (1, 2):
        optimizer.backward(factor * (weight.float().sum() + exact.sum()))
    assert weight.grad.tolist() == [3] * 4 and exact.grad.tolist() == [3] * 5
    assert nn.utils.clip_grad_norm_([weight, exact], 4.5) == 9
    optimizer.step()
    assert weight.tolist() + exact.tolist() == pytest.approx([-1.5] * 9)


def test_clipping_by_value_does_not_hide_an_overflow():
    weight = half_weight(0)
    optimizer = MasterWeightOptimizer(torch.optim.SGD([weight], lr=1), loss_scale=2**15)
    optimizer.backward(weight.float().sum() * 100)
    nn.utils.clip_grad_value_([weight], 1)
    optimizer.step()
    assert weight.tolist() == [0] * 4 and optimizer.applied_steps == 0


def test_masters_start_from_the_unrounded_weights():
    model = nn.Linear(8, 8)
    exact = model.weight.detach().clone()
    sgd = torch.optim.SGD(model.parameters())
    optimizer = Precision(torch.float16, "dynamic").prepare(model, [nn.Linear], sgd)
    assert torch.equal(optimizer.master(model.weight), exact)
    assert torch.equal(model.weight, exact.half())


def test_misuse_is_refused():
    weight = half_weight()
    optimizer = MasterWeightOptimizer(torch.optim.SGD([weight]))
    weight.sum().backward()
    with pytest.raises(RuntimeError, match="backward"):
        optimizer.step()
    with pytest.raises(ValueError, match="loss_scale"):
        MasterWeightOptimizer(optimizer.optimizer, 0)
    double = nn.Parameter(torch.ones(1, dtype=torch.float64))
    with pytest.raises(TypeError, match="float64"):
        MasterWeightOptimizer(torch.optim.SGD([double])).backward(double.sum())


def halves(flat=False, frozen=False, loss_scale=8.0):
    torch.manual_seed(0)
    model = cast_model_to_half(nn.Sequential(nn.Linear(3, 5), nn.LayerNorm(5), nn.Linear(5, 1)))
    model[0].requires_grad_(not frozen)
    return model, MasterWeightOptimizer(torch.optim.Adam(model.parameters()), loss_scale, flat=flat)


def clipped_step(model, optimizer, passes=1):
    for x in torch.linspace(-1, 1, 12 * passes).view(passes, 4, 3):
        optimizer.backward(model(x).square().mean())
    norm = optimizer.clip_grad_norm_(0.1)
    optimizer.step()
    optimizer.zero_grad()
    return norm


def test_flat_buffers_give_the_same_steps_even_after_a_copy():
    results = []
    for flat in (False, True):
        model, optimizer = halves(flat)
        norms = [clipped_step(model, optimizer, passes) for passes in (1, 3)]
        model, optimizer = copy.deepcopy((model, optimizer))
        model[2].requires_grad_(False)  # its last gradient must not stay in the norm
        results.append([*norms, clipped_step(model, optimizer), *model.parameters()])
    torch.testing.assert_close(*results)
    assert (
        model[0].weight.untyped_storage().data_ptr() == model[2].bias.untyped_storage().data_ptr()
    )


@pytest.mark.parametrize("flat", [False, True])
def test_weights_loaded_after_first_use_are_kept(flat):
    model, optimizer = halves(flat)
    clipped_step(model, optimizer)
    exact = optimizer.master(model[2].weight).clone()
    model.load_state_dict(model.state_dict() | {"0.weight": torch.full((5, 3), 5.0)})
    assert torch.equal(optimizer.state_dict()["masters"][2], exact)
    clipped_step(model, optimizer)
    assert (model[0].weight - 5).abs().max() < 0.01


def test_a_run_that_froze_a_layer_resumes_and_keeps_its_own_static_scale():
    model, optimizer = halves(loss_scale="dynamic")
    optimizer.scale.value.fill_(64)
    clipped_step(model, optimizer)
    model[0].requires_grad_(False)
    twin, resumed = halves(frozen=True)
    resumed.load_state_dict(optimizer.state_dict())
    assert torch.equal(twin[0].weight, model[0].weight) and resumed.scale.value == 8
