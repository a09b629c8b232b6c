from functools import partial
from itertools import pairwise

import pytest
import torch
from torch.nn import functional

from fastspeech.ops import Packing, Shape, attention, packed_attention, reference
from fastspeech.ops.native.attention import attention as native_attention
from fastspeech.ops.native.matmul_backend import use_matmul_backend

SIZES, SHAPE = [37, 1, 20], Shape(rows=200, clips=6, longest=40)


@pytest.fixture(autouse=True)
def torchs_attention():
    """Make `packed_attention` choose as on a GPU. The CPU kernel's tests call it directly."""
    with use_matmul_backend("torch"):
        yield


def results(qkv, shape=None):
    """Return the output on the real rows, and the gradient on all rows."""
    packing = Packing.of(SIZES, shape=shape).to(qkv.device)
    leaf = qkv.clone().requires_grad_()
    output = packed_attention(leaf[: packing.rows], packing)
    assert output.isfinite().all()
    real = output[packing.mask]
    return real, torch.autograd.grad(real.sin().sum(), leaf)[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_fixed_shape_gives_what_each_clip_gets_alone(device, dtype):
    qkv = torch.randn(SHAPE.rows, 3, 2, 32, device=device).to(dtype)
    tolerance = 1e-5 if dtype == torch.float32 else 8 * torch.finfo(dtype).eps
    torch.testing.assert_close(results(qkv, SHAPE), results(qkv), rtol=tolerance, atol=tolerance)


def segment_by_segment(query, key, value, offsets, _, longest, __):
    """Compute `varlen_attn` as its documentation defines it."""
    assert offsets.dtype == torch.int32 and (offsets[0], offsets[-1]) == (0, len(query))
    assert 1 <= offsets.diff().min() <= offsets.diff().max() <= longest
    parts = [[x[a:b].transpose(0, 1) for x in (query, key, value)] for a, b in pairwise(offsets)]
    return torch.cat([functional.scaled_dot_product_attention(*p).transpose(0, 1) for p in parts])


@pytest.mark.parametrize("sizes", [[1], [40], [1] * 6, [40, 40, 40, 40, 33, 1], [39] * 5])
def test_the_segments_are_as_many_for_any_clips_and_none_is_empty(sizes):
    offsets, expected = (Packing.of(each, shape=SHAPE).offsets for each in (sizes, SIZES))
    assert (len(offsets), offsets[-1]) == (len(expected), expected[-1])
    assert 1 <= offsets.diff().min() <= offsets.diff().max() <= SHAPE.longest + 1
    assert offsets.diff()[: 2 * len(sizes) : 2].tolist() == sizes


def test_the_fused_kernel_is_given_a_segment_for_every_row(monkeypatch):
    qkv = torch.randn(SHAPE.rows, 3, 2, 8)
    expected = results(qkv)
    monkeypatch.setattr(attention, "varlen_attn", segment_by_segment)
    monkeypatch.setattr(attention, "_can_use_varlen", lambda *_: True)
    torch.testing.assert_close(results(qkv, SHAPE), expected)


@pytest.mark.parametrize(
    ("kernel", "notice"),
    [
        (segment_by_segment, None),
        (lambda q, k, v, *rest: segment_by_segment(k, q, v, *rest), "differs"),
        (lambda q, *_: q.view(7), "failed"),
        (None, "needs torch"),
    ],
)
def test_the_fused_kernel_is_tried_before_it_is_used(monkeypatch, caplog, kernel, notice):
    monkeypatch.setattr(attention, "varlen_attn", kernel)
    monkeypatch.setattr(attention, "shortfall", lambda *_: None)
    fuses = attention._varlen_works_on_gpu.__wrapped__(torch.device("cpu"), torch.bfloat16, 32)
    assert fuses == (notice is None)
    assert notice in caplog.text if notice else not caplog.text


@pytest.mark.gpu
def test_a_gpu_of_capability_8_takes_the_fused_kernel():
    if torch.cuda.get_device_capability() < (8, 0) or attention.varlen_attn is None:
        pytest.skip("needs compute capability 8 and torch 2.10")
    assert attention._can_use_varlen(torch.device("cuda", 0), torch.bfloat16, 64)


@pytest.mark.parametrize(("width", "size"), [(64, 1), (21, 1), (32, 6)])
def test_the_cpu_kernel_is_at_most_twice_as_far_from_fp64_as_torchs(compare_errors, width, size):
    packing = Packing.of([1, 17, 230, 96])
    ours, plain = (
        partial(native_attention, spans=packing.spans),
        partial(reference.attention, packing=packing),
    )
    calls = (lambda x, f=f: f(x)[packing.mask] for f in (ours, plain))
    compare_errors(*calls, [size * torch.randn(packing.rows, 3, 2, width)], torch.float32, 2)


def test_a_nan_passes_through_the_cpu_kernel_within_its_clip_alone():
    packing, qkv = Packing.of([5, 40]), torch.randn(47, 3, 1, 8)
    qkv[20, 1, 0, 0] = torch.nan
    first, second = packing.unpack(native_attention(qkv, packing.spans))
    assert first.isfinite().all() and second.isnan().all()


@pytest.mark.parametrize(
    ("shape", "error"), [((5, 3, 1, 4), "outside"), ((10, 2, 1, 4), "must be")]
)
def test_wrong_shapes_never_reach_a_pointer(shape, error):
    with pytest.raises(ValueError, match=error):
        native_attention(torch.ones(shape), Packing.of([9]).spans)
