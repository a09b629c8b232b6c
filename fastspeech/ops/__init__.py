"""Layers for packed rows. Each runs a native kernel or its plain PyTorch reference."""

from fastspeech.ops.attention import packed_attention
from fastspeech.ops.backend import active_kernels, use_kernels
from fastspeech.ops.conv import PackedConv
from fastspeech.ops.dropout import ZMDropout
from fastspeech.ops.gates import (
    sigmoid_gradient,
    sigmoid_gradient_mul,
    tanh_gradient,
    tanh_gradient_mul,
    u_gate,
)
from fastspeech.ops.gru import FusedGRU
from fastspeech.ops.linear import Linear
from fastspeech.ops.packing import Packing, Shape
from fastspeech.ops.swap import fused_layers

__all__ = [
    "FusedGRU",
    "Linear",
    "PackedConv",
    "ZMDropout",
    "fused_layers",
    "sigmoid_gradient",
    "sigmoid_gradient_mul",
    "tanh_gradient",
    "tanh_gradient_mul",
    "u_gate",
]
