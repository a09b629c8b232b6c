"""MasterWeightOptimizer round torch's optimizers and schedulers, on a model that is not ours."""

import copy
import io
import pickle
from functools import partial

import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from fastspeech.utils import MasterWeightOptimizer, cast_model_to_half

OPTIMIZERS = {
    "sgd": partial(optim.SGD, momentum=0.9, nesterov=True),
    "fused sgd": partial(optim.SGD, momentum=0.9, fused=True),
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "fused adamw": partial(optim.AdamW, fused=True),
    "adagrad": optim.Adagrad,
    "rmsprop": optim.RMSprop,
}
pytestmark = pytest.mark.filterwarnings("error")


def network():
    layers = [nn.Conv1d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.LayerNorm(12), nn.Linear(12, 3)]
    return nn.Sequential(*layers)


def grouped(model):
    model[0].bias.requires_grad_(False)
    return [
        {"params": [*model[0].parameters(), *model[3].parameters()], "lr": 0.02},
        {"params": list(model[4].parameters()), "lr": 0.005, "weight_decay": 0.1},
    ]


def loss_of(model, step=0):
    x = torch.randn(8, 2, 5, generator=torch.Generator().manual_seed(step))
    return (model(x) - x[:, 0, :3]).square().mean()


def advance(model, optimizer, steps):
    for step in range(steps):
        optimizer.zero_grad()
        optimizer.backward(loss_of(model, step))
        optimizer.step()


def masters(model, optimizer):
    return [optimizer.master(parameter) for parameter in model.parameters()]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_updates_match_fp32_given_the_same_gradients(name, dtype):
    model = cast_model_to_half(network(), dtype=dtype)
    exact = network()
    exact.load_state_dict(model.state_dict())
    plain = OPTIMIZERS[name](grouped(exact))
    wrapped = MasterWeightOptimizer(OPTIMIZERS[name](grouped(model)), 256)
    schedules = [lr_scheduler.CosineAnnealingLR(optimizer, 20) for optimizer in (plain, wrapped)]
    wrapped.backward(loss_of(model) * torch.inf)  # a skipped first step must leave no trace
    wrapped.step()
    for step in range(20):
        trained = [[p for p in m.parameters() if p.requires_grad] for m in (model, exact)]
        grads = torch.autograd.grad(256 * loss_of(model, step), trained[0])
        for parameter, grad in zip(trained[1], grads, strict=True):
            parameter.grad = grad.float() / 256
        wrapped.zero_grad()
        wrapped.backward(loss_of(model, step))
        norm = nn.utils.clip_grad_norm_(trained[1], 1.5)
        torch.testing.assert_close(wrapped.clip_grad_norm_(1.5), norm)
        for part in (plain, wrapped, *schedules):
            part.step()
    results = [master.float() for master in masters(model, wrapped)]
    torch.testing.assert_close(results, list(exact.parameters()), rtol=0, atol=1e-6)
    assert torch.equal(model[4].weight, wrapped.master(model[4].weight).to(dtype))
    assert [len(group["params"]) for group in wrapped.param_groups] == [3, 2]


@pytest.mark.parametrize("name", ["sgd", "adam", "adamw"])
def test_training_in_half_follows_training_in_fp32(name):
    exact = network()
    start, model = copy.deepcopy(exact), cast_model_to_half(copy.deepcopy(exact))
    plain = OPTIMIZERS[name](grouped(exact))
    for step in range(30):
        plain.zero_grad()
        loss_of(exact, step).backward()
        plain.step()
    advance(model, MasterWeightOptimizer(OPTIMIZERS[name](grouped(model)), 1024), 30)
    ours, theirs, first = (
        torch.cat([p.float().flatten() for p in m.parameters()]) for m in (model, exact, start)
    )
    assert (ours - theirs).norm() < 0.01 * (theirs - first).norm()


def test_masters_wait_for_the_first_use_even_under_a_scheduler():
    model = network()
    optimizer = MasterWeightOptimizer(optim.SGD(model.named_parameters(), lr=0.1, momentum=0.9))
    schedule = lr_scheduler.OneCycleLR(optimizer, 0.5, total_steps=10)
    cast_model_to_half(model)[0].requires_grad_(False)
    nn.init.ones_(model[4].bias)
    assert optimizer.master(model[4].bias).tolist() == [1, 1, 1]
    assert optimizer.param_groups[0]["param_names"] == ["3.weight", "3.bias", "4.weight", "4.bias"]
    advance(model, optimizer, 1)
    schedule.step()
    assert optimizer.optimizer.param_groups[0]["lr"] == schedule.get_last_lr()[0] > 0.02


def test_state_already_held_moves_to_the_masters_as_fp32():
    model = cast_model_to_half(network())
    adam = optim.Adam(model.parameters(), eps=1e-3)
    loss_of(model).backward()
    adam.step()
    moment = adam.state[model[4].weight]["exp_avg"]
    optimizer = MasterWeightOptimizer(adam, 8)
    state = optimizer.state[optimizer.master(model[4].weight)]
    assert moment.dtype == torch.float16 and model[4].weight not in adam.state
    torch.testing.assert_close(state["exp_avg"], moment.float(), rtol=0, atol=0)
    advance(model, optimizer, 1)
    assert state["step"] == 2


def test_added_groups_and_unfrozen_parameters_are_trained():
    model = cast_model_to_half(network())
    model[0].bias.requires_grad_(False)
    optimizer = MasterWeightOptimizer(optim.Adam(model[0].parameters(), lr=0.01), 8)
    advance(model, optimizer, 1)
    before = copy.deepcopy(model)
    model.zero_grad()
    model[0].bias.requires_grad_()
    optimizer.add_param_group({"params": model[4].parameters(), "lr": 0.1})
    advance(model, optimizer, 1)
    for index, rate in ((0, 0.01), (4, 0.1)):
        moved = (model[index].bias - before[index].bias).abs()
        assert moved.tolist() == pytest.approx([rate] * len(moved), rel=0.05)
    with pytest.raises(ValueError, match="more than one"):
        optimizer.add_param_group({"params": [model[4].bias]})
    assert len(optimizer.param_groups) == 2


def test_the_models_own_zero_grad_is_enough():
    first = cast_model_to_half(network())
    second = copy.deepcopy(first)
    advance(first, MasterWeightOptimizer(optim.SGD(first.parameters(), lr=0.1), 8), 3)
    optimizer = MasterWeightOptimizer(optim.SGD(second.parameters(), lr=0.1), 8)
    for step in range(3):
        second.zero_grad()
        optimizer.backward(loss_of(second, step))
        optimizer.step()
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_saved_copied_and_pickled_optimizers_go_on_bit_for_bit(name):
    def build():
        model = cast_model_to_half(network())
        return model, MasterWeightOptimizer(OPTIMIZERS[name](grouped(model)))

    original, loaded, file = build(), build(), io.BytesIO()
    lr_scheduler.StepLR(original[1], 100)
    advance(*original, 8)
    torch.save([part.state_dict() for part in original], file)
    states = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for part, state in zip(loaded, states, strict=True):
        part.load_state_dict(state)
    twins = [loaded, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    for pair in (original, *twins):
        advance(*pair, 3)
    assert original[1].applied_steps > 3 and original[1].scale.value < 2**16
    for model, optimizer in twins:
        torch.testing.assert_close(masters(model, optimizer), masters(*original), rtol=0, atol=0)
        assert optimizer.scale.value == original[1].scale.value
        assert optimizer.applied_steps == original[1].applied_steps


def test_sparse_gradients_are_unscaled_and_clipped():
    table = cast_model_to_half(
        nn.Embedding.from_pretrained(torch.zeros(3, 1), False, sparse=True), [nn.Embedding]
    )
    optimizer = MasterWeightOptimizer(optim.SGD(table.parameters(), lr=1), 64)
    optimizer.backward(table(torch.tensor([0, 0, 0, 2, 2, 2, 2])).sum())
    assert optimizer.clip_grad_norm_(2.5) == 5
    optimizer.step()
    assert table.weight.flatten().tolist() == [-1.5, 0, -2]


@pytest.mark.parametrize("make", [optim.LBFGS, partial(optim.SGD, lr=0.4)])
def test_a_closure_works_and_survives_overflow(make):
    weight = nn.Parameter(torch.zeros(2, dtype=torch.float16))
    optimizer = MasterWeightOptimizer(make([weight]))

    def closure():
        optimizer.zero_grad()
        loss = (weight.float() - torch.tensor([3, -5])).square().sum()
        optimizer.backward(loss)
        return loss

    assert optimizer.step(closure) == 34
    for _ in range(12):
        optimizer.step(closure)
    assert weight.tolist() == pytest.approx([3, -5], abs=1e-2)
    assert optimizer.scale.value < 2**16


def test_a_step_of_fused_adam_never_waits_for_the_device():
    model = cast_model_to_half(network())
    optimizer = MasterWeightOptimizer(optim.AdamW(model.parameters(), fused=True))
    with torch.profiler.profile(acc_events=True) as profile:
        advance(model, optimizer, 1)
    names = {event.name for event in profile.events()}
    assert "aten::_fused_adamw_" in names and "aten::is_nonzero" not in names
