"""The kernels in `csrc/` as PyTorch operators, with the signatures of `ops.reference`."""

from fastspeech.ops.native.bias_relu import masked_bias_relu
from fastspeech.ops.native.direct_conv import direct_conv
from fastspeech.ops.native.dropout import dropout, dropout_, dropout_add, relu_dropout
from fastspeech.ops.native.gates import gate_
from fastspeech.ops.native.gru import gru
from fastspeech.ops.native.matmul import bmm
from fastspeech.ops.native.norm import add_norm
from fastspeech.ops.native.winograd import conv, conv_relu_dropout
