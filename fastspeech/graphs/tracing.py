"""Tracing a module into an ONNX graph with a declared interface."""

import io
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from fastspeech import ops
from fastspeech.ops.tracing import exporting

PRODUCER = "fastspeech"
OPSET = 17  # the first with LayerNormalization
_IR_VERSION = 8  # that opset's own, so that an older runtime opens the file
_LARGE_BYTES = 1024
_EXPORTER_LOCK = threading.Lock()  # the exporter keeps its state in globals


class Port(NamedTuple):
    """A named value of a graph."""

    name: str
    shape: tuple[int | str, ...]  # an axis with a name may have any length
    about: str = ""


def trace(
    module: nn.Module,
    inputs: Mapping[Port, Tensor],
    outputs: Sequence[Port],
    cuts: Sequence[Port] = (),
    *,
    with_weights: bool = True,
) -> onnx.ModelProto:
    """Trace `module` on these example inputs. It must return `outputs`, then `cuts`.

    A cut is an inner value that keeps its name and shape, so that the graph can be split there.
    Unless `with_weights`, each weight that is used is a further input, named as in the module.
    """
    ports, file = [*inputs, *outputs, *cuts], io.BytesIO()
    free_axes = {
        port.name: {axis: size for axis, size in enumerate(port.shape) if isinstance(size, str)}
        for port in ports
    }
    with (
        _EXPORTER_LOCK,
        ops.use_kernels("reference"),
        exporting(),
        torch.no_grad(),
        warnings.catch_warnings(),
    ):
        # None is the user's to act on: the exporter is our choice, and a GRU gets one clip.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size")
        warnings.filterwarnings("ignore", "Constant folding - Only steps=1")
        module.eval()(*inputs.values())  # so that the tables which it caches are made untraced
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=[port.name for port in inputs],
            output_names=[port.name for port in (*outputs, *cuts)],
            dynamic_axes=free_axes,
            opset_version=OPSET,
            export_params=with_weights,
            do_constant_folding=with_weights,
            keep_initializers_as_inputs=not with_weights,
            dynamo=False,  # the newer exporter fixes a GRU's length, and loses the cuts
        )
    model = onnx.load_from_string(file.getvalue())
    graph = model.graph
    _share_constants(graph)
    # The exporter makes up a name for each size that it cannot infer.
    traced = {value.name: value for value in (*graph.input, *graph.output)}
    for name, shape, about in (port for port in ports if port.name in traced):  # or it is unused
        kind = traced[name].type.tensor_type.elem_type
        traced[name].CopyFrom(helper.make_tensor_value_info(name, kind, shape, about))
    graph.value_info.extend(graph.output[len(outputs) :])
    del graph.output[len(outputs) :]
    graph.name = model.producer_name = PRODUCER
    model.ClearField("producer_version")
    model.ir_version = _IR_VERSION
    return model


def set_defaults(model: onnx.ModelProto, defaults: Mapping[str, np.ndarray]) -> None:
    """Make these inputs optional. A runtime uses an input's initializer if it is given no value."""
    model.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in defaults.items()
    )


def _share_constants(graph: onnx.GraphProto) -> None:
    """Store each large constant once. The exporter copies one for every use."""
    first_names: dict[bytes, str] = {}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].ByteSize() > _LARGE_BYTES:
            first = first_names.setdefault(node.attribute[0].SerializeToString(), node.output[0])
            if first != node.output[0]:
                node.CopyFrom(helper.make_node("Identity", [first], node.output, node.name))
