"""A mixed-precision toolkit for any PyTorch model. It imports only torch.

`Precision` applies a whole mode to a training loop. Its parts also work alone:
`cast_model_to_half`, `MasterWeightOptimizer` and `CapabilityAutocast`. `first_fault` and
`underflow_shares` find where half precision loses numbers. See docs/precision.md for examples.
"""

from fastspeech.utils.autocast import CapabilityAutocast
from fastspeech.utils.casting import build_in_half, cast_model_to_half, convert_fp_tensor
from fastspeech.utils.diagnostics import first_fault, underflow_shares
from fastspeech.utils.master_weights import MasterWeightOptimizer, backward
from fastspeech.utils.model_init import default_dtype, replace_classes
from fastspeech.utils.precision import Precision
from fastspeech.utils.vector_ops import average_vectors, concat_vectors_and_pad

__all__ = [
    "CapabilityAutocast",
    "MasterWeightOptimizer",
    "Precision",
    "average_vectors",
    "backward",
    "build_in_half",
    "cast_model_to_half",
    "concat_vectors_and_pad",
    "convert_fp_tensor",
    "default_dtype",
    "first_fault",
    "replace_classes",
    "underflow_shares",
]
