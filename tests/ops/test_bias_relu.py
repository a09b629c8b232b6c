"""The fused bias and ReLU with a row mask. `test_direct_conv.py` covers it with dropout."""

from functools import partial

import pytest
import torch

from fastspeech.ops import Packing, native, reference


@pytest.mark.parametrize("width", [24, 520, 21])  # 21 is left to the reference
def test_native_equals_reference_bit_for_bit(compare_results, device, dtype, width):
    mask = Packing.of([5, 1, 2]).mask.to(device)
    x, bias = (torch.randint(-8, 9, shape, device=device) / 4 for shape in [(11, width), (width,)])
    calls = [partial(k.masked_bias_relu, mask=mask, slope=0.25) for k in (native, reference)]
    compare_results(*calls, [x, bias + 0.125], dtype, rtol=0, atol=0)  # so no sum is zero
