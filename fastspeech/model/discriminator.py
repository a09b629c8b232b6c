"""The discriminator, which tells real envelopes from those that an L1 loss leaves blurred."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.audio.features.envelope import ENVELOPE_POINTS
from fastspeech.ops import Linear, PackedConv
from fastspeech.ops.arithmetic import for_product, rounded
from fastspeech.ops.matmul import bmm
from fastspeech.ops.packing import Rows

_SLOPE = 0.2
_DETAIL_GAIN = 2.0  # a band's shape varies much less than its level
_LEVEL_GAIN = 0.5


class BandCritic(nn.Module):
    """Convolutions over time. Each band of `points` is judged alone, with the same weights."""

    banding: Tensor  # [envelope points, bands * points]

    def __init__(self, points: int, stride: int, width: int, layers: int) -> None:
        super().__init__()
        self._points = points
        bands = torch.eye(ENVELOPE_POINTS).unfold(1, points, stride)
        bands = _DETAIL_GAIN * bands + (_LEVEL_GAIN - _DETAIL_GAIN) * bands.mean(2, keepdim=True)
        self.register_buffer("banding", bands.flatten(1), persistent=False)
        self.band = nn.Parameter(torch.zeros(bands.shape[1], 1, width))
        self.first = PackedConv(points, width)
        self.layers = nn.ModuleList(PackedConv(width, width) for _ in range(layers - 1))
        self.out = Linear(width, 1)

    def forward(self, envelopes: Tensor, mask: Tensor) -> Tensor:
        """Score `[rows, points]` as `[rows, bands]`: 1 is a recording, and 0 a prediction."""
        # One product does what several passes over the overlapping bands would.
        bands = bmm(for_product(envelopes)[None], for_product(self.banding)[None])
        bands = rounded(bands, envelopes).view(envelopes.shape[0], -1, self._points)
        score = self._bands_end_to_end if bands.is_cpu else self._bands_side_by_side
        return score(bands, mask)

    def _bands_side_by_side(self, bands: Tensor, mask: Tensor) -> Tensor:
        """Score `[rows, bands, points]` with the least memory traffic, for a GPU."""
        x = torch.where(mask[:, None, None], bands, 0)
        x = self.first.on_bands(x, mask, _SLOPE, self.band.squeeze(1))
        for layer in cast(Iterable[PackedConv], self.layers):
            x = layer.on_bands(x, mask, _SLOPE)
        return self.out(x).squeeze(2)

    def _bands_end_to_end(self, bands: Tensor, mask: Tensor) -> Tensor:
        """Give the same scores from one long sequence, on which a CPU uses Winograd's method."""
        bands = bands.transpose(0, 1)
        shape, rows = bands.shape[:2], Rows(mask.repeat(len(bands)))  # the last row is a separator
        x = self.first(bands.flatten(0, 1), rows).unflatten(0, shape)
        x = functional.leaky_relu_(x + self.band.to(x.dtype), _SLOPE).flatten(0, 1)
        for layer in self.layers:
            x = layer(x, rows, slope=_SLOPE)
        return self.out(x).view(shape).T


class Discriminator(nn.Module):
    """One critic sees the whole envelope, and another its narrow bands. The losses are LSGAN's."""

    half_layers = (BandCritic,)

    def __init__(self, width: int) -> None:
        super().__init__()
        whole = BandCritic(ENVELOPE_POINTS, ENVELOPE_POINTS, 3 * width // 4, 3)
        self.critics = nn.ModuleList([whole, BandCritic(16, 8, width // 4, 3)])

    def forward(self, envelopes: Tensor, mask: Tensor, target: Tensor | float) -> Tensor:
        """Return each row's squared distance from the `target` score, which may be `[rows, 1]`."""
        scores = [critic(envelopes, mask).float() for critic in self.critics]
        return torch.stack([(each - target).square().mean(dim=1) for each in scores]).sum(dim=0)
