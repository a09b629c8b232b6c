from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from fastspeech.ops import FusedGRU, Packing
from fastspeech.ops.gru import run_together


def twins(device, hidden=7, **options):
    options |= {"device": device, "dtype": torch.float64}
    theirs, ours = nn.GRU(5, hidden, **options), FusedGRU(5, hidden, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


@pytest.mark.parametrize("form", ["batch", "single", "sequence", "sorted"])
@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bidirectional": True, "num_layers": 2, "batch_first": True},
        {"bias": False},
        {"hidden": 257, "bidirectional": True, "num_layers": 2},
    ],
    ids=["plain", "deep", "unbiased", "wide"],
)
def test_it_is_a_drop_in_for_torchs_gru(kernels, device, form, with_state, options):
    like = {"dtype": torch.float64, "device": device, "requires_grad": True}
    x, states = torch.randn(4, 4, 5, **like), 4 if options.get("bidirectional") else 1
    state = torch.randn(states, 4, options.get("hidden", 7), **like)
    results = []
    for layer in twins(device, **options):
        given, initial = (x[0], state[:, 0].contiguous()) if form == "single" else (x, state)
        if form == "sequence":
            given = pack_sequence([x[0, :2], x[1], x[2, :1], x[3, :3]], enforce_sorted=False)
        if form == "sorted":
            given = pack_sequence([x[0], x[1], x[2, :2], x[3, :1]])
        output, final = layer(given, initial if with_state else None)
        output = output if torch.is_tensor(output) else output.data
        sources = [x, state, *layer.parameters()] if with_state else [x, *layer.parameters()]
        grads = torch.autograd.grad(output.sin().sum() + final.cos().sum(), sources)
        results.append([output, final, *grads])
    torch.testing.assert_close(*results, rtol=1e-10, atol=1e-10)


def test_packed_clips_are_independent_and_separators_zero(kernels, device):
    (ours, theirs), packing = twins(device, bidirectional=True), Packing.of([3, 6, 1]).to(device)
    x = torch.randn(packing.rows, 5, dtype=torch.float64, device=device)
    output, _ = ours.forward_packed(x, packing)
    torch.testing.assert_close(output, packing.pack([theirs(c)[0] for c in packing.unpack(x)]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("hidden", [21, 64, 70, 256, 300])
def test_it_is_at_most_twice_as_wrong_as_torchs(compare_errors, gru_case, device, dtype, hidden):
    compare_errors(*gru_case(hidden, (40, 1, 25, 33), device), dtype, times=2)


@pytest.mark.parametrize("hidden", [2, 257])
def test_gradients_are_exact(gru_case, device, hidden):
    call, _, inputs = gru_case(hidden, device=device)
    leaves = [x.double().requires_grad_() for x in inputs]
    assert torch.autograd.gradcheck(call, leaves, fast_mode=hidden > 2)


def test_a_second_derivative_is_refused():
    x = torch.randn(3, 2, requires_grad=True)
    [grad] = torch.autograd.grad(FusedGRU(2, 2)(x)[0].sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no derivative"):
        grad.sum().backward()


def test_it_starts_as_torchs_does_and_takes_an_empty_batch(device):
    layers = []
    for kind in (FusedGRU, nn.GRU):
        torch.manual_seed(0)
        layers.append(kind(3, 4, 2, True, True, 0.5, True).to(device))
    torch.testing.assert_close(*(layer.state_dict() for layer in layers), rtol=0, atol=0)
    assert layers[0](torch.zeros(0, 5, 3, device=device))[0].shape == (0, 5, 8)


def test_wrong_inputs_never_reach_a_pointer():
    layer, packing = FusedGRU(5, 7), Packing.of([3, 2])
    x = torch.randn(packing.rows, 5)
    with pytest.raises(ValueError, match="outside"):
        layer.forward_packed(x, replace(packing, starts=packing.starts + 5))
    with pytest.raises(ValueError, match="state"):
        layer.forward_packed(x, packing, torch.zeros(1, 3, 7))
    with pytest.raises(ValueError, match="float64"):
        layer.forward_packed(x.double(), packing)
    with pytest.raises(ValueError, match="state is on meta"):
        layer.forward_packed(x, packing, torch.zeros(1, 2, 7, device="meta"))
    with pytest.raises(ValueError, match="5 features"):
        layer(torch.zeros(2, 2, 4))


def test_several_layers_together_give_what_each_gives_alone(kernels, device):
    layers = [FusedGRU(4, 3, bidirectional=True).to(device) for _ in range(3)]
    packing, x = Packing.of([5, 1, 3]).to(device), torch.randn(12, 4, device=device)
    alone = torch.stack([layer.forward_packed(x, packing)[0] for layer in layers], dim=1)
    weights = [weight for layer in layers for weight in layer.parameters()]
    found = [
        (y, torch.autograd.grad(y.sin().sum(), weights))
        for y in (run_together(layers, x, packing), alone)
    ]
    torch.testing.assert_close(*found)


def test_saturated_gates_stay_finite_and_right(device):
    ours, theirs = (layer.float() for layer in twins(device))
    x = (
        torch.randn(12, 3, 5, device=device)
        * torch.logspace(-4, 7, 12, device=device)[:, None, None]
    )
    with torch.backends.cudnn.flags(enabled=False):
        torch.testing.assert_close(ours(x), theirs(x), rtol=0, atol=1e-4)
