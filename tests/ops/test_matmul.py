"""The CPU's native matrix product, and the choice between it and torch's."""

from functools import partial

import pytest
import torch

from fastspeech import ops
from fastspeech.ops import PackedConv, Packing, ZMDropout, reference
from fastspeech.ops.native import fused_conv, library, matmul_backend
from fastspeech.ops.native.attention import attention
from fastspeech.ops.native.matmul import matmul
from fastspeech.ops.native.threads import choose_threads


@pytest.mark.parametrize("flips", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (7, 33, 17), (200, 390, 401)])
def test_a_product_in_any_layout(compare_errors, sizes, flips):
    rows, depth, columns = sizes
    shapes = [(rows, depth), (depth, columns)]
    inputs = [torch.randn(2, *s[::-1] if f else s) for s, f in zip(shapes, flips, strict=True)]

    def product(function, left, right, bias):
        return function(left.mT if flips[0] else left, right.mT if flips[1] else right, bias)

    calls = (partial(product, function) for function in (matmul, reference.bmm))
    compare_errors(*calls, [*inputs, torch.randn(2, columns)], torch.float32, 2)


def test_a_product_of_repeated_or_strided_operands():
    left, right = torch.randn(20, 30).expand(3, -1, -1), torch.randn(3, 30, 80)[..., ::2]
    torch.testing.assert_close(matmul(left, right, None), left @ right)


def test_no_result_depends_on_the_number_of_threads(conv_case, norm_case, differentiate):
    spans = Packing.of([150, 99]).spans
    cases = [
        conv_case([2000, 1500], 40, 150, 0.0, 0.3, fused_conv.conv)[::2],
        norm_case(700, 48, "within")[::2],
        (matmul, [torch.randn(2, 500, 300), torch.randn(2, 300, 70), torch.randn(2, 70)]),
        (partial(attention, spans=spans), [torch.randn(251, 3, 2, 16)]),
    ]
    found = []
    try:
        for threads in (1, 5):
            choose_threads(threads)
            found.append([differentiate(*case, torch.float32) for case in cases])
    finally:
        choose_threads(None)
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("backend", "autocast", "kernel"),
    [
        ("native", False, "fused_conv"),
        ("torch", False, "winograd_output"),
        ("native", True, "fused_conv"),
        ("torch", True, "bias_relu"),
    ],
)
def test_a_layer_uses_the_selected_backend(monkeypatch, backend, autocast, kernel):
    ops.active_kernels(torch.device("cpu"))
    names, run = [], library.run
    monkeypatch.setattr(library, "run", lambda *given: names.append(given[1]) or run(*given))
    with matmul_backend.use_matmul_backend(backend), torch.autocast("cpu", enabled=autocast):
        PackedConv(8, 16)(torch.randn(10, 8), Packing.of([9]), ZMDropout(0.1))
    assert names[-1] == kernel


@pytest.mark.parametrize(
    ("level", "amx", "expected"),
    [
        ("baseline", False, ["torch", "torch"]),
        ("avx2", False, ["native", "torch"]),
        ("avx512", False, ["native", "torch"]),
        ("avx512bf16", False, ["native", "native"]),
        ("avx512bf16", True, ["native", "torch"]),
    ],
)
def test_the_default_backend_follows_from_the_processor(monkeypatch, level, amx, expected):
    monkeypatch.setattr(matmul_backend, "_vector_level", lambda: level)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: amx)
    assert [
        matmul_backend.fastest_matmul_backend(autocast) for autocast in (False, True)
    ] == expected


@pytest.mark.parametrize(("rows", "outputs"), [(9, 1), (9, 5), (3000, 1), (3000, 96)])
def test_a_linear_layer_in_training_is_torchs(rows, outputs):
    ours, theirs = ops.Linear(64, outputs), torch.nn.Linear(64, outputs)
    theirs.load_state_dict(ours.state_dict())
    x, grad = torch.randn(rows, 64, requires_grad=True), torch.randn(rows, outputs)
    found = [
        (y := layer(x), torch.autograd.grad(y, [x, *layer.parameters()], grad))
        for layer in (ours, theirs)
    ]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3)


def test_wrong_shapes_never_reach_a_pointer():
    left, right = torch.ones(1, 9, 5), torch.ones(1, 5, 6)
    for arguments in [(left, right.mT, None), (left, right, torch.ones(1, 2))]:
        with pytest.raises(ValueError, match="must be"):
            matmul(*arguments)
