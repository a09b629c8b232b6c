"""A convolution of width three over packed rows."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.ops import native
from fastspeech.ops.arithmetic import for_product, is_autocast, rounded
from fastspeech.ops.backend import kernels_for
from fastspeech.ops.dropout import ZMDropout
from fastspeech.ops.matmul import uses_native_matmul
from fastspeech.ops.native import fused_conv, winograd
from fastspeech.ops.one_clip import OneClip
from fastspeech.ops.packing import Packing, Rows
from fastspeech.ops.reference import leaky_relu


class PackedConv(nn.Module):
    """An `nn.Conv1d(inputs, outputs, 3, padding=1)` over each clip. Separators are read as zeros.

    The weight is `[3, inputs, outputs]`: a matrix each for the row before, this row and the next.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs
        bound = 1 / math.sqrt(3 * inputs)
        self.weight = nn.Parameter(torch.empty(3, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._transformed: Tensor | None = None

    def freeze(self) -> None:
        """Cache the weight's Winograd transform on a CPU. The weight must then stay as it is."""
        self.requires_grad_(False)
        if self.weight.is_cpu and kernels_for(self.weight) is native:
            self._transformed = winograd.transform_weight(self.weight)

    def forward(
        self,
        x: Tensor,
        packing: Packing | Rows,
        relu_then: ZMDropout | None = None,
        slope: float = 1.0,
    ) -> Tensor:
        """Convolve `[rows, inputs]` to `[rows, outputs]`.

        With `relu_then`, ReLU and that dropout follow. Otherwise leaky ReLU does, if `slope` is
        below 1.
        """
        if isinstance(packing, Packing) and packing.gap < 1 and len(packing.sizes) > 1:
            raise ValueError("A convolution needs a separator between clips.")
        if isinstance(packing, OneClip):
            # As one product, whose weight a runtime need not transpose as it loads.
            padded = functional.pad(x, (0, 0, 1, 1))
            windows = torch.cat([padded[:-2], x, padded[2:]], dim=1)
            y = torch.addmm(self.bias, windows, self.weight.reshape(-1, self.outputs))
            return relu_then.after_relu(y) if relu_then else leaky_relu(y, slope)
        layer, kernels = (self.weight, self.bias, packing.mask), kernels_for(x)
        autocast = is_autocast(x) and x.dtype != torch.float64
        x = x.to(torch.get_autocast_dtype(x.device.type)) if autocast else x
        dropout = relu_then.draw(x) if relu_then else ()
        activation = (0.0, *dropout) if relu_then else (slope, 0.0, None)
        frozen = None if x.requires_grad or kernels is not native else self._transformed
        fusable = x.dtype == torch.bfloat16 if autocast else x.dtype != torch.float64
        if frozen is None and fusable and uses_native_matmul(x):
            return fused_conv.conv(x, *layer, *activation)
        if autocast or not x.is_cpu:  # tensor cores do best with one direct product of halves
            return kernels.direct_conv(x, *layer, *activation)
        if frozen is None:
            y = (kernels.conv_relu_dropout if relu_then else kernels.conv)(x, *layer, *dropout)
        else:
            y = winograd.convolve(x, frozen, self.bias, packing.mask, *dropout)
        return y if relu_then else leaky_relu(y, slope)

    def on_bands(
        self, x: Tensor, mask: Tensor, slope: float, shifts: Tensor | None = None
    ) -> Tensor:
        """Convolve each band of `[rows, bands, inputs]` over its rows, and apply leaky ReLU.

        Separators must hold zeros, and do in the `[rows, bands, outputs]` result. `shifts` is a
        further `[bands, outputs]` bias.

        This suits narrow layers on a GPU, whose time goes on memory. cuDNN reads the rows where
        they lie, as a channels-last image, where `forward` first writes each of them three times.
        """
        (rows, bands, _), last = x.shape, torch.channels_last
        image = for_product(x)[None].permute(0, 3, 1, 2)
        kernel = for_product(self.weight).permute(2, 1, 0)[..., None].contiguous(memory_format=last)
        y = rounded(functional.conv2d(image, kernel, padding=(1, 0)), x)
        bias = self.bias.expand(bands, -1) if shifts is None else self.bias + shifts
        y = y.permute(0, 2, 3, 1).reshape(rows, -1)
        y = kernels_for(y).masked_bias_relu(y, bias.flatten().to(y.dtype), mask, slope)
        return y.view(rows, bands, -1)
