"""The model's layers as standard ONNX operators, on the `[rows, channels]` of one sentence."""

import math
from collections.abc import Iterable
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.export.graph import Value
from fastspeech.model.blocks import Block, ConvFeedForward, SelfAttention, Stack
from fastspeech.model.fastspeech import Predictor
from fastspeech.ops import PackedConv


def linear(layer: nn.Linear, x: Value) -> Value:
    product = x @ layer.weight.T
    return product if layer.bias is None else product + layer.bias


def positions(x: Value) -> Value:
    """`[rows]`: 0, 1, 2 and so on, for the rows of `x`."""
    return x.graph.op("Range", 0, x.op("Shape").op("Gather", 0), 1)


def stack(layer: Stack, x: Value, config: ModelConfig) -> Value:
    rates = torch.exp(torch.arange(0, config.width, 2) * (-math.log(1e4) / config.width))
    angles = positions(x).cast(np.float32).column() * rates
    x = x + angles.op("Sin").op("Concat", angles.op("Cos"), axis=1)
    for block in cast(Iterable[Block], layer.blocks):
        x = x + _attention(block.attention, _norm(block.attention_norm, x), config)
        x = x + _feed_forward(block.feed_forward, _norm(block.feed_forward_norm, x))
    return _norm(layer.norm, x)


def predictor(layer: Predictor, x: Value) -> Value:
    """`[phones, 1]`."""

    def both_ways(name: str) -> Tensor:
        """PyTorch's gates are in the order reset, update, new. ONNX swaps the first two."""
        ways = torch.stack([getattr(layer.gru, f"{name}_l0{way}") for way in ("", "_reverse")])
        return ways.unflatten(1, (3, -1))[:, [1, 0, 2]].flatten(1, 2)

    states = x.op("Unsqueeze", [1]).op(
        "GRU",
        both_ways("weight_ih"),
        both_ways("weight_hh"),
        torch.cat([both_ways("bias_ih"), both_ways("bias_hh")], dim=1),
        direction="bidirectional",
        hidden_size=layer.gru.hidden_size,
        linear_before_reset=1,
    )
    return linear(layer.out, states.op("Flatten", axis=1))


def _norm(layer: nn.LayerNorm, x: Value) -> Value:
    return x.op("LayerNormalization", layer.weight, layer.bias, epsilon=layer.eps)


def _attention(layer: SelfAttention, x: Value, config: ModelConfig) -> Value:
    qkv = linear(layer.qkv, x).op("Reshape", [-1, 3, config.heads, config.head_width])
    query, key, value = (qkv.op("Gather", part, axis=1) for part in range(3))
    query = query.op("Transpose", perm=[1, 0, 2]) * config.head_width**-0.5
    weights = (query @ key.op("Transpose", perm=[1, 2, 0])).op("Softmax", axis=-1)
    attended = weights @ value.op("Transpose", perm=[1, 0, 2])
    return linear(layer.out, attended.op("Transpose", perm=[1, 0, 2]).op("Flatten", axis=1))


def _feed_forward(layer: ConvFeedForward, x: Value) -> Value:
    hidden = _conv(layer.expand, x.op("Transpose", perm=[1, 0]).op("Unsqueeze", [0])).op("Relu")
    return _conv(layer.contract, hidden).op("Squeeze", [0]).op("Transpose", perm=[1, 0])


def _conv(layer: PackedConv, x: Value) -> Value:
    """On `[1, channels, rows]`."""
    return x.op("Conv", layer.weight.permute(2, 1, 0), layer.bias, kernel_shape=[3], pads=[1, 1])
