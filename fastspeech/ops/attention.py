"""Self-attention within each clip of a packed batch."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from importlib.util import find_spec
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from fastspeech.ops import reference
from fastspeech.ops.arithmetic import for_product
from fastspeech.ops.matmul import uses_native_matmul
from fastspeech.ops.native.attention import attention
from fastspeech.ops.one_clip import OneClip
from fastspeech.ops.packing import Packing, Shape
from fastspeech.ops.tracing import constant_when_compiled
from fastspeech.utils.capability import HALF_TYPES, shortfall

log = logging.getLogger(__name__)

_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_MAX_ERROR = 0.05  # of variable-length against padded attention, in a half type


def _lazy_varlen_attn(*arguments: Any) -> Any:
    from torch.nn.attention import varlen  # it imports the compiler, which takes seconds

    return varlen.varlen_attn(*arguments)


varlen_attn = _lazy_varlen_attn if find_spec("torch.nn.attention.varlen") else None  # torch 2.10


def packed_attention(qkv: Tensor, packing: Packing) -> Tensor:
    """Apply self-attention within each clip.

    `qkv` is `[rows, 3, heads, head_width]`, and the result `[rows, heads * head_width]`.
    """
    training = qkv.requires_grad and qkv.dtype != torch.float64 and not isinstance(packing, OneClip)
    if training and uses_native_matmul(qkv):
        return attention(qkv, packing.spans).flatten(1).to(qkv.dtype)
    if packing.offsets is None:
        attend = reference.attention
    elif _can_use_varlen(qkv.device, qkv.dtype, qkv.shape[3]):
        attend = _varlen_attention
    else:
        attend = _padded_attention
    # cuDNN's attention would spend half a second on a plan for every new length.
    with sdpa_kernel(_BACKENDS) if qkv.is_cuda and attend is reference.attention else nullcontext():
        return attend(for_product(qkv), packing).flatten(1).to(qkv.dtype)


def _varlen_attention(qkv: Tensor, packing: Packing) -> Tensor:
    """Attend with torch's variable-length kernel. The packing must have a fixed shape."""
    offsets, longest = cast(Tensor, packing.offsets), packing.longest + 1
    filler = qkv.new_zeros((offsets.shape[0] - 1, *qkv.shape[1:]))
    query, key, value = torch.cat([qkv, filler]).unbind(1)
    return varlen_attn(query, key, value, offsets, offsets, longest, longest)[: packing.rows]  # type: ignore[misc]


def _padded_attention(qkv: Tensor, packing: Packing) -> Tensor:
    """Attend with every clip padded to the longest, and the padding masked."""
    steps = torch.arange(packing.longest, device=qkv.device)
    rows = (packing.starts[:, None] + steps).clamp(max=packing.rows - 1)
    padded = qkv.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    query, key, value = padded.permute(2, 0, 3, 1, 4).unbind()
    key_mask = steps < packing.lengths.clamp(min=1)[:, None]  # with no key, an empty clip gives NaN
    attended = functional.scaled_dot_product_attention(query, key, value, key_mask[:, None, None])
    padded_row = packing.clip * packing.longest + packing.position.clamp(max=packing.longest - 1)
    return attended.transpose(1, 2).flatten(0, 1).index_select(0, padded_row)


@constant_when_compiled
def _can_use_varlen(device: torch.device, dtype: torch.dtype, head_width: int) -> bool:
    if device.type == "meta":
        return dtype in HALF_TYPES and varlen_attn is not None
    return device.type == "cuda" and _varlen_works_on_gpu(device, dtype, head_width)


@cache
def _varlen_works_on_gpu(device: torch.device, dtype: torch.dtype, head_width: int) -> bool:
    """Return whether the variable-length kernel runs here and is correct. Warn if it is not."""
    if dtype not in HALF_TYPES or shortfall("bf16", device) or head_width % 8 or head_width > 256:
        why = "needs a half type, compute capability 8, and heads of 8 to 256 in steps of 8"
    elif varlen_attn is None:
        why = "needs torch 2.10"
    else:
        try:
            error = _varlen_error(device, dtype, head_width)
        except RuntimeError as failure:
            why = f"failed ({failure})"
        else:
            if error <= _MAX_ERROR:
                return True
            why = f"differs from padded attention by {error:.1e}"
    log.warning(f"Attention is padded, since the variable-length kernel {why}.")
    return False


def _varlen_error(device: torch.device, dtype: torch.dtype, head_width: int) -> float:
    """Return the relative error of variable-length against padded attention, gradient included."""
    packing = Packing.of([37, 1, 150], shape=Shape(512, 5, 160)).to(device)
    generator = torch.Generator().manual_seed(0)  # the caller's random stream must not move
    qkv = torch.randn(512, 3, 2, head_width, generator=generator).to(device, dtype)

    def results(attend: Callable[[Tensor, Packing], Tensor]) -> Tensor:
        leaf = qkv.clone().requires_grad_()
        output = attend(leaf, packing) * packing.mask[:, None, None]
        [grad] = torch.autograd.grad((output * qkv[:, 0]).float().sum(), leaf)
        return torch.cat([output.detach()[:, None], grad], dim=1).float()

    with torch.enable_grad():
        fused, padded = results(_varlen_attention), results(_padded_attention)
    return float((fused - padded).norm() / padded.norm())
