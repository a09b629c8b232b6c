import pytest
import torch
from torch import nn

from fastspeech.utils import cast_model_to_half, first_fault, underflow_shares


def test_only_gradients_that_fp32_has_count_as_lost():
    exact = {
        "a.weight": torch.tensor([1e-9, 1, 0, 0]),
        "a.bias": torch.ones(2),
        "b": torch.zeros(1),
    }
    assert underflow_shares({k: v.half() for k, v in exact.items()}, exact) == {"a": 0.25, "b": 0}


@pytest.mark.parametrize(
    ("x", "weight", "scale", "place"),
    [
        (1, 1, 1, None),
        (1, 1e5, 1, "the parameter 1.weight"),
        (1e5, 1, 1, "the input of 0"),
        (1e3, 1e3, 1, "the output of 1"),
        (1, 1, torch.nan, "the loss"),
        (1, 1e3, 1e3, "the gradient of 2.weight"),
        (1e-2, 1e3, 1e3, "the gradient of 0.weight"),
    ],
)
def test_the_first_fault_is_named(x, weight, scale, place):
    model = nn.Sequential(*(nn.Linear(1, 1, bias=False) for _ in range(3)))
    for layer, value in zip(model, (1, weight, 1), strict=True):
        nn.init.constant_(layer.weight, value)
    cast_model_to_half(model)
    assert first_fault(model, lambda: model(torch.tensor([float(x)])).sum() * scale) == place
    assert all(p.grad is None and not p._backward_hooks for p in model.parameters())
    assert [len(layer._forward_hooks) for layer in model] == [1, 1, 1]
