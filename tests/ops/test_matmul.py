"""The CPU's own matrix products, alone and within the convolution and attention."""

from functools import partial

import pytest
import torch

from fastspeech import ops
from fastspeech.ops import PackedConv, Packing, ZMDropout, reference
from fastspeech.ops.native import fused_conv, library, matmul_backend, winograd
from fastspeech.ops.native.attention import attention
from fastspeech.ops.native.matmul import matmul
from fastspeech.ops.native.threads import choose_threads


@pytest.fixture(params=[4, 6])
def tile(request, monkeypatch):
    monkeypatch.setattr(winograd, "tile_for", lambda _: request.param)


@pytest.fixture
def fused_case(conv_case):
    return partial(conv_case, kernel=fused_conv.conv)


# Winograd trades multiplications for rounding error, which shows only in fp32.
@pytest.mark.parametrize(
    ("dtype", "times"), [(torch.float32, 8), (torch.float16, 1), (torch.bfloat16, 1)]
)
@pytest.mark.parametrize(
    ("lengths", "inputs", "outputs"),
    [([70, 1, 131], 37, 11), ([70, 131], 128, 1030), ([1300], 400, 390), ([900] * 4, 16, 32)],
)
def test_a_convolution_matches_its_reference(
    tile, fused_case, compare_errors, dtype, times, lengths, inputs, outputs
):
    compare_errors(*fused_case(lengths, inputs, outputs), dtype, times)


@pytest.mark.parametrize("length", range(1, 8))
@pytest.mark.parametrize("activation", [(0.0, 0.0), (0.0, 0.3), (0.0, 1.0), (0.2, 0.0)])
def test_every_activation_at_every_tile_remainder(
    tile, fused_case, differentiate, length, activation
):
    *calls, inputs = fused_case([3, length], 5, 531, *activation)
    found = (differentiate(call, inputs, torch.float32) for call in calls)
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(203, 37, 11), (2100, 129, 70), (90, 801, 385)]
)
def test_bf16_products_are_at_most_four_times_as_wrong_as_autocasts(
    fused_case, differentiate, rows, inputs, outputs
):
    ours, plain, tensors = fused_case([rows], inputs, outputs)

    def in_pairs(x, *layer):
        return ours(x.bfloat16(), *layer).float()

    def cast(*tensors):
        return plain(*(x.bfloat16() for x in tensors)).float()

    exact = differentiate(plain, tensors, torch.float64)
    found = (differentiate(form, tensors, torch.float32) for form in (in_pairs, cast))
    for truth, own, autocast in zip(exact, *found, strict=True):
        assert (own - truth).norm() <= 4 * (autocast - truth).norm()


@pytest.mark.parametrize("wanted", [(0,), (1,), (1, 2)])
def test_only_the_gradients_that_are_wanted_are_worked_out(fused_case, differentiate, wanted):
    call, _, inputs = fused_case([30], 5, 6)
    leaves = [x.clone().requires_grad_(i in wanted) for i, x in enumerate(inputs)]
    every = [x.clone().requires_grad_() for x in inputs]
    for tensors in (leaves, every):
        call(*tensors).sum().backward()
    assert all(torch.equal(leaves[i].grad, every[i].grad) for i in wanted)
    mask = torch.ones(31, dtype=torch.bool)
    arguments = torch.ones(31, 6), *inputs[:2], mask, None, 1.0, 0.0, 0 in wanted, 1 in wanted
    grads = torch.ops.fastspeech.fused_conv_backward(*arguments)
    assert [bool(grad.numel()) for grad in grads] == [0 in wanted, 1 in wanted, 1 in wanted]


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


@pytest.mark.parametrize(("width", "size"), [(64, 1), (21, 1), (32, 6)])
def test_attention_is_at_most_twice_as_far_from_fp64_as_torchs(compare_errors, width, size):
    packing = Packing.of([1, 17, 230, 96])
    ours, plain = (
        partial(attention, spans=packing.spans),
        partial(reference.attention, packing=packing),
    )
    calls = (lambda x, f=f: f(x)[packing.mask] for f in (ours, plain))
    compare_errors(*calls, [size * torch.randn(packing.rows, 3, 2, width)], torch.float32, 2)


def test_a_nan_passes_through_attention_within_its_clip_alone():
    packing, qkv = Packing.of([5, 40]), torch.randn(47, 3, 1, 8)
    qkv[20, 1, 0, 0] = torch.nan
    first, second = packing.unpack(attention(qkv, packing.spans))
    assert first.isfinite().all() and second.isnan().all()


def test_no_result_depends_on_the_number_of_threads(fused_case, norm_case, differentiate):
    spans = Packing.of([150, 99]).spans
    cases = [
        fused_case([2000, 1500], 40, 150, 0.0, 0.3)[::2],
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
    ops.kernels_in_force(torch.device("cpu"))
    names, run = [], library.run
    monkeypatch.setattr(library, "run", lambda *given: names.append(given[1]) or run(*given))
    with matmul_backend.use_products(backend), torch.autocast("cpu", enabled=autocast):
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
    assert [matmul_backend.fastest_products(autocast) for autocast in (False, True)] == expected


def test_wrong_shapes_and_types_never_reach_a_pointer():
    x, weight, bias, mask = torch.ones(9, 5), torch.ones(3, 5, 6), torch.ones(6), torch.ones(9) > 0
    spans = Packing.of([9]).spans
    for call in [
        lambda: fused_conv.conv(x[:, :4], weight, bias, mask, 1.0, 0.0, None),
        lambda: fused_conv.conv(x.half(), weight, bias, mask, 1.0, 0.0, None),
        lambda: fused_conv.conv(x, weight, bias[:3], mask, 1.0, 0.0, None),
        lambda: fused_conv.conv(x, weight, bias, mask[:5], 1.0, 0.0, None),
        lambda: fused_conv.conv(x, weight, bias, mask, 0.0, 0.5, None),
        lambda: matmul(x[None], weight[:1].mT, None),
        lambda: matmul(x[None], weight[:1], bias[None, :2]),
        lambda: attention(torch.ones(5, 3, 1, 4), spans),
        lambda: attention(torch.ones(10, 2, 1, 4), spans),
    ]:
        with pytest.raises(ValueError, match=r"must be|outside"):
            call()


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
