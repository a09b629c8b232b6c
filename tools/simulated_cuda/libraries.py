"""Stand-ins for the code that only a GPU can run: our CUDA kernels, FlashAttention and Triton."""

from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.engine.logging import profiling
from fastspeech.ops import attention
from fastspeech.ops.native.build import Build


def _varlen_attn(
    query: Tensor, key: Tensor, value: Tensor, offsets: Tensor, _: Tensor, longest: int, __: int
) -> Tensor:
    """Attend within each segment of `[rows, heads, width]`, between one offset and the next."""
    offsets, rows = offsets.long(), torch.arange(len(query), device=query.device)
    padded = offsets[:-1, None] + rows[:longest]
    seen = padded < offsets[1:, None]
    q, k, v = (x[padded.clamp(max=len(x) - 1)].transpose(1, 2) for x in (query, key, value))
    attended = functional.scaled_dot_product_attention(q, k, v, attn_mask=seen[:, None, None])
    segment = torch.bucketize(rows, offsets[1:], right=True)
    return attended.transpose(1, 2)[segment, rows - offsets[segment]]


def _compile(*_: Any, **__: Any) -> NoReturn:
    raise NotImplementedError("torch.compile is not simulated")


def install() -> None:
    for_cpu = Build.of(torch.device("cpu"))
    Build.of = lambda device: for_cpu  # type: ignore[method-assign]
    attention.varlen_attn = attention.varlen_attn and _varlen_attn
    profiling._MATMUL_SIZES["cuda"] = profiling._MATMUL_SIZES["cpu"]
    vars(torch)["compile"] = _compile
