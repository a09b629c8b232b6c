"""The arithmetic of a step, for the share of its device's peak that a run reaches."""

import torch
from torch import nn

from fastspeech import ops
from fastspeech.model.batch import Batch
from fastspeech.model.blocks import SelfAttention
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.ops.native import matmul_backend
from fastspeech.ops.native.winograd import multiplication_ratio


class FlopCount:
    """Counts a step's arithmetic on real frames and phones, less what Winograd's method saves."""

    def __init__(self, model: AcousticModel, device: torch.device, autocast: bool) -> None:
        native = device.type == "cpu" and ops.active_kernels(device) == "native"
        self._winograd = native and (not autocast or matmul_backend.is_native(autocast))
        self._in_bf16 = autocast
        on_frames = nn.ModuleList([model.decoder, model.head])
        on_phones = nn.ModuleList([model.encoder.stack, model.variance_adaptor])
        self._sizes = [self._sizes_of(part) for part in (on_frames, on_phones)]

    @staticmethod
    def _sizes_of(part: nn.Module) -> tuple[int, int, int]:
        """Count a part's weights in matrices and in convolutions, and its attention's widths."""
        matrices, taps = (sum(p.numel() for p in part.parameters() if p.dim() == n) for n in (2, 3))
        heads = sum(m.out.in_features for m in part.modules() if isinstance(m, SelfAttention))
        return matrices, taps, heads

    def __call__(self, batch: Batch) -> float:
        products = 0.0
        for packing, (matrices, taps, heads) in zip(
            (batch.frames.packing, batch.phones), self._sizes, strict=True
        ):
            share = multiplication_ratio(packing.rows, self._in_bf16) if self._winograd else 1
            products += sum(n * (matrices + share * taps + 2 * n * heads) for n in packing.sizes)
        return 2 * 3 * products  # a multiplication and a sum, once forward and twice backward
