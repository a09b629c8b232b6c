"""The kernels as PyTorch operators: registration, autocast and torch.compile."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from fastspeech import ops
from fastspeech.ops import backend, seeds
from fastspeech.ops.native import gru_steps, operators
from fastspeech.utils import cast_model_to_half


@pytest.fixture(autouse=True)
def fresh_compiler():
    yield
    torch.compiler.reset()


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.conv = nn.Linear(4, 4), ops.PackedConv(4, 4)
        self.dropout, self.gru = ops.ZMDropout(0.3), ops.FusedGRU(4, 2, 2, bidirectional=True)

    def forward(self, x, packing):
        x = self.dropout(self.linear(x))
        x = self.dropout.add_to(x, self.dropout.after_relu(self.conv(x, packing)))
        x = self.gru.forward_packed(x, packing)[0]
        x = self.dropout.out_of_place(self.gru(x.unflatten(0, (4, 2)))[0])
        return x * ops.u_gate(torch.empty_like(x), *[x.detach()] * 3)


def results(model, device, run=None):
    torch.manual_seed(1)
    y = (model if run is None else run)(
        torch.randn(8, 4, device=device), ops.Packing.of([4, 2]).to(device)
    )
    return y.float(), torch.autograd.grad(y.sum(), list(model.parameters()))


@pytest.mark.slow
def test_every_operator_passes_opcheck(device):
    def random(*shape, grad=True):
        return torch.randn(shape, device=device, requires_grad=grad)

    def plain(*shape):
        return random(*shape, grad=False)

    packing, seed = ops.Packing.of([3, 2]).to(device), torch.tensor([5], device=device)
    x, spans, mask = random(7, 4), packing.spans, packing.mask
    calls = {
        "dropout_add": (x, random(7, 4), 0.3, seed),
        "relu_dropout": (x, 0.3, seed),
        "scale_where_positive": (x, plain(7, 4), 1.5),
        "dropout_": (plain(7, 4), 0.3, seed),
        "gate_": (plain(7, 4), "u_gate", [plain(7, 4) for _ in range(3)]),
        "gru": (random(7, 2, 6), random(2, 6, 2), random(2, 6), random(2, 2, 2), *spans),
        "gru_backward": (plain(7, 2, 2), plain(7, 2, 10), plain(2, 6, 2), *spans),
        "winograd_conv": (x, random(3, 4, 5), random(5), mask, 0.3, seed),
        "winograd_conv_backward": (
            plain(7, 5),
            plain(7, 4),
            plain(3, 4, 5),
            mask,
            plain(7, 5),
            0.3,
        ),
    }
    layer, statistics = (random(4), random(4), 1e-5, 0.3, seed), (plain(7, 2), plain(4), 0.3, seed)
    bits = torch.ones(7, 1, dtype=torch.uint8, device=device)
    calls |= {
        "add_norm": (x, random(7, 4), *layer, torch.float32),
        "add_norm_backward": (*(plain(7, 4) for _ in range(3)), *statistics, torch.float32),
        "spread": (x, mask, False),
        "gather": (random(7, 12), random(4), mask, True),
        "bias_relu": (random(7, 8), random(8), mask, 0.0, 0.3, seed),
        "bias_relu_backward": (plain(7, 8), bits, mask, 0.2, 0.0),
    }
    attended = plain(7, 2, 4), plain(7, 3, 2, 4), plain(7, 2, 4), plain(7, 2)
    cpu_only = {
        "fused_conv": (*calls["winograd_conv"][:4], 0.0, 0.3, seed),
        "fused_conv_backward": (*calls["winograd_conv_backward"][:5], 0.0, 0.3, True, True),
        "matmul": (random(2, 3, 4), random(2, 5, 4).mT, random(2, 5)),
        "attention": (random(7, 3, 2, 4), *spans[:2]),
        "attention_backward": (*attended, *spans[:2]),
        "muon_": (*([plain(3, 4)] for _ in range(3)), plain(3), 0.9, [3.0, -4.0, 2.0], 5),
    }
    calls |= cpu_only
    assert set(calls) == set(torch.ops.fastspeech) - {"name"}
    wide = (random(7, 1, 771), 0.05 * random(1, 771, 257), random(1, 771), random(1, 2, 257))
    for name, arguments in [*calls.items(), ("gru", (*wide, *spans))]:
        if device.type == "cpu" or not (name.startswith("winograd") or name in cpu_only):
            outcome = torch.library.opcheck(getattr(torch.ops.fastspeech, name), arguments)
            assert set(outcome.values()) == {"SUCCESS"}


def test_a_plain_call_gives_the_bits_that_the_dispatcher_does(monkeypatch):
    model, cpu = Everything(), torch.device("cpu")
    direct = results(model, cpu)
    monkeypatch.setattr(operators, "_is_plain", lambda _: False)
    torch.testing.assert_close(results(model, cpu), direct, rtol=0, atol=0)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_the_layers_run_under_autocast(kernels, device, half):
    model = Everything().to(device)

    def cast(*inputs):
        with torch.autocast(device.type, half):
            return model(*inputs)

    found = results(model, device, cast)
    torch.testing.assert_close(found, results(model, device), rtol=0.05, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_the_layers_compile_whole_even_on_their_first_use(device, compiler):
    backend._choose.cache_clear()
    backend._load.cache_clear()
    model = Everything().to(device)
    compiled = torch.compile(model, fullgraph=True, backend=compiler)
    with ops.use_kernels("native"), torch._inductor.config.patch(fallback_random=True):
        torch.testing.assert_close(results(model, device, compiled), results(model, device))


@pytest.mark.slow
def test_compiled_dropout_draws_anew_and_backward_draws_the_same(kernels, device):
    dropout, x = ops.ZMDropout(0.5), torch.ones(1000, device=device, requires_grad=True)
    compiled = torch.compile(lambda x: dropout(x * 1) + 2 * dropout(x * 1), fullgraph=True)
    first, second = compiled(x), compiled(x)
    assert set(first.tolist()) == {0, 2, 4, 6} and not torch.equal(first, second)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


@pytest.mark.skipif(torch.__version__ < "2.7", reason="torch 2.6 cannot trace a PackedSequence")
def test_a_packed_sequence_compiles_whole(device):
    layer = ops.FusedGRU(4, 3, bidirectional=True).to(device)
    clips = pack_sequence([torch.randn(n, 4) for n in (2, 5, 1)], enforce_sorted=False).to(device)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(clips), layer(clips))


def test_the_stepwise_gru_makes_no_stray_tensor_and_never_waits():
    spans = ops.Packing.of([3, 2]).to("meta").spans
    shapes = [(7, 2, 6), (2, 6, 2), (2, 6), (2, 2, 2)]
    inputs = [torch.empty(shape, device="meta") for shape in shapes]
    states, saved = gru_steps.forward(*inputs, spans)
    grads = gru_steps.backward(states, saved, inputs[1], spans)
    assert [(g.shape, g.is_meta) for g in grads] == [(shapes[i], True) for i in (0, 0, 3)]


def test_a_cast_model_compiles_whole():
    model, x = cast_model_to_half(nn.Sequential(nn.Linear(2, 2), nn.Tanh())), torch.randn(3, 2)
    assert torch.equal(torch.compile(model, fullgraph=True, backend="eager")(x), model(x))


def test_a_compiled_pass_draws_nothing_itself_and_has_the_eager_masks(device):
    first, second, graphs = ops.ZMDropout(0.5), ops.ZMDropout(0.5), []

    def both(x):
        return first.out_of_place(x) + 2 * second.out_of_place(x)

    compiled = torch.compile(both, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
    found = []
    for run, seed in ((both, 1), (compiled, 1), (compiled, 2)):
        torch.manual_seed(seed)
        with seeds.seed_pool(torch.empty(0, device=device).device):
            found.append(run(torch.ones(1000, device=device)))
    assert set(found[0].tolist()) == {0, 2, 4, 6}
    assert torch.equal(found[0], found[1]) and not torch.equal(found[1], found[2])
    assert len(graphs) == 1 and "randint" not in graphs[0].code
