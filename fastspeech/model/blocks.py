"""The feed-forward Transformer block, pre-norm, on packed rows."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.ops import Linear, PackedConv, Packing, ZMDropout, packed_attention
from fastspeech.ops.arithmetic import product_type


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Encode `[rows]` positions as `[rows, width]`. No table of them limits a clip's length."""
    rates = torch.exp(torch.arange(0, width, 2, device=positions.device) * (-math.log(1e4) / width))
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class SelfAttention(nn.Module):
    """Multi-head attention within each clip."""

    returns_half = True  # the residual sum widens it as it reads it

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self._shape = (3, config.heads, config.head_width)
        self.qkv = Linear(config.width, math.prod(self._shape))
        self.out = Linear(config.heads * config.head_width, config.width)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        return self.out(packed_attention(self.qkv(x).unflatten(1, self._shape), packing))


class ConvFeedForward(nn.Module):
    """Two convolutions of width three, with ReLU and dropout between them."""

    returns_half = True

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = PackedConv(config.width, config.conv_width)
        self.dropout = ZMDropout(config.dropout)
        self.contract = PackedConv(config.conv_width, config.width)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        return self.contract(self.expand(x, packing, relu_then=self.dropout), packing)


class Block(nn.Module):
    """Self-attention, if the model has it, and then the feed-forward layer; each is residual."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self._attends = bool(config.attention)
        if self._attends:
            self.attention_norm = nn.LayerNorm(config.width)
            self.attention = SelfAttention(config)
        self.feed_forward_norm = nn.LayerNorm(config.width)
        self.feed_forward = ConvFeedForward(config)
        self.dropout = ZMDropout(config.dropout)

    def layers(self) -> list[tuple[nn.LayerNorm, nn.Module]]:
        """Return each layer with the norm that comes before it."""
        attention = [(self.attention_norm, self.attention)] if self._attends else []
        return [*attention, (self.feed_forward_norm, self.feed_forward)]

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        for norm, layer in self.layers():
            x = self.dropout.add_to(x, layer(norm(x), packing))
        return x


class Stack(nn.Module):
    """Blocks and a final norm, on `[rows, width]`. What separators hold never reaches a clip."""

    def __init__(self, config: ModelConfig, blocks: int) -> None:
        super().__init__()
        self._width = config.width  # read from a traced shape, it would round the sinusoids' rates
        self._needs_positions = bool(config.attention)
        self.blocks: Any = nn.ModuleList(Block(config) for _ in range(blocks))
        self.norm = nn.LayerNorm(config.width)
        # The rows on each side of its own that an output depends on; None is all of its clip's.
        self.reach = None if config.attention else 2 * blocks

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        if self._needs_positions:
            x = x + sinusoids(packing.position, self._width)
        # As each block in turn, but a layer's sum and the next layer's norm are one kernel.
        dtype, result = product_type(x, self.blocks[0].feed_forward.expand.weight), None
        for block in self.blocks:
            for norm, layer in block.layers():
                x, normed = block.dropout.add_and_norm(x, result, norm, dtype)
                result = layer(normed, packing)
        return block.dropout.add_and_norm(x, result, self.norm, x.dtype)[1]
