"""HiFi-GAN's generator (Kong, Kim and Bae, 2020), for inference.

Layers and settings have the names that they have in the public files.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn.functional import leaky_relu

_SLOPE = 0.1
_LAST_SLOPE = 0.01


@dataclass(frozen=True)
class HifiGanShape:
    """The entries of a generator's config.json that decide its layers."""

    num_mels: int
    resblock: str  # "1" in v1 and v2, "2" in v3
    upsample_initial_channel: int
    upsample_rates: Sequence[int]
    upsample_kernel_sizes: Sequence[int]
    resblock_kernel_sizes: Sequence[int]
    resblock_dilation_sizes: Sequence[Sequence[int]]


def _conv(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, size, dilation=dilation, padding=dilation * (size - 1) // 2)


class _PairedBlock(nn.Module):
    def __init__(self, width: int, size: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(_conv(width, width, size, dilation) for dilation in dilations)
        self.convs2 = nn.ModuleList(_conv(width, width, size) for _ in dilations)

    def forward(self, x: Tensor) -> Tensor:
        for dilated, plain in zip(self.convs1, self.convs2, strict=True):
            x = x + plain(leaky_relu(dilated(leaky_relu(x, _SLOPE)), _SLOPE))
        return x


class _SingleBlock(nn.Module):
    def __init__(self, width: int, size: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(_conv(width, width, size, dilation) for dilation in dilations)

    def forward(self, x: Tensor) -> Tensor:
        for dilated in self.convs:
            x = x + dilated(leaky_relu(x, _SLOPE))
        return x


class HifiGan(nn.Module):
    """The generator, with plain weights: `load_vocoder` folds a file's weight norms into them."""

    def __init__(self, shape: HifiGanShape) -> None:
        super().__init__()
        block = {"1": _PairedBlock, "2": _SingleBlock}[str(shape.resblock)]
        blocks = list(zip(shape.resblock_kernel_sizes, shape.resblock_dilation_sizes, strict=True))
        width = shape.upsample_initial_channel
        self.conv_pre = _conv(shape.num_mels, width, 7)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for rate, size in zip(shape.upsample_rates, shape.upsample_kernel_sizes, strict=True):
            self.ups.append(nn.ConvTranspose1d(width, width // 2, size, rate, (size - rate) // 2))
            width //= 2
            self.resblocks.extend(block(width, *settings) for settings in blocks)
        self.conv_post = _conv(width, 1, 7)

    def forward(self, mel: Tensor) -> Tensor:
        """Vocode `[frames, bands]` to `[frames * hop]`, within -1 to 1."""
        x = self.conv_pre(mel.float().T[None])
        count = len(self.resblocks) // len(self.ups)
        for stage, up in enumerate(self.ups):
            x = up(leaky_relu(x, _SLOPE))
            x = sum(self.resblocks[stage * count + index](x) for index in range(count)) / count
        return self.conv_post(leaky_relu(x, _LAST_SLOPE)).tanh().flatten()
