"""Running a graph from a voice file in ONNX Runtime, with that voice's weights."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import onnxruntime
from google.protobuf.message import DecodeError

from fastspeech.common.onnx_schema import EXTERNAL, FLOAT, ModelProto
from fastspeech.errors import VoiceError
from fastspeech.voice import VoiceFile
from fastspeech.voice.file import WEIGHTS_PREFIX
from fastspeech.voice.locating import REMEDY

_FATAL_ONLY = 4  # a level of ONNX Runtime's log; its errors are raised too
_NESTED = "g", "graphs", "tensors", "sparse_tensor", "sparse_tensors"  # of an attribute


def session_options() -> onnxruntime.SessionOptions:
    """Return options for one thread a call. Sentences share cores better than operators do."""
    onnxruntime.disable_telemetry_events()  # for a program that imported it before us
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    return options


class Session:
    """One graph, with its weights bound. Threads may share it."""

    def __init__(self, graph: bytes, voice: VoiceFile, loader: Executor) -> None:
        """Check the graph now. The runtime opens it on `loader`, mostly without the GIL."""
        self._damaged = f"{voice.source} has a damaged graph. {REMEDY}"
        try:
            model = ModelProto.FromString(graph)
        except DecodeError as error:
            raise VoiceError(self._damaged) from error
        if not model.graph.output:
            raise VoiceError(self._damaged)
        _require_self_contained(model, voice.source)
        weights, options = _bind(model.graph, voice), session_options()
        self._values = [onnxruntime.OrtValue.ortvalue_from_numpy(w) for w in weights.values()]
        options.add_external_initializers([*weights], self._values)  # which it may go on reading
        self._session = loader.submit(
            onnxruntime.InferenceSession,
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            enable_fallback=False,
        )
        self.shapes = {value.name: _shape(value) for value in model.graph.input}  # of its inputs
        self.outputs = [value.name for value in model.graph.output]

    def wait_until_loaded(self) -> None:
        if error := self._session.exception():
            raise VoiceError(f"{self._damaged}\nONNX Runtime says: {error}") from error

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Run the graph on those of `inputs` that it reads."""
        try:
            found = self._session.result().run(self.outputs, {k: inputs[k] for k in self.shapes})
        except Exception as error:  # its own have no common base
            raise VoiceError(f"{self._damaged}\nONNX Runtime says: {error}") from error
        return dict(zip(self.outputs, found, strict=True))


def _require_self_contained(model: Any, source: str) -> None:
    """Refuse a graph that could read another file, call foreign code, or loop."""
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(each.t for each in attributes if each.HasField("t"))]
    faults = {
        "external data": any(each.external_data or each.data_location for each in tensors),
        "a custom operator": model.functions or any(node.domain for node in graph.node),
        "a nested graph or a sparse tensor": graph.sparse_initializer
        or any(field.name in _NESTED for each in attributes for field, _ in each.ListFields()),
    }
    if fault := next((name for name, is_found in faults.items() if is_found), None):
        raise VoiceError(
            f"{source} has a graph with {fault}, which no voice of ours has, so it is not run. "
            "Get the voice again from its maker."
        )


def _shape(value: Any) -> list[int]:
    """Return a value's shape, with 0 for an axis of any length."""
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim]


def _bind(graph: Any, voice: VoiceFile) -> dict[str, np.ndarray]:
    """Turn each input that is a weight into a constant, and return those weights by name."""
    weights = {}
    for value in [each for each in graph.input if each.name.startswith(WEIGHTS_PREFIX)]:
        shape = [size or len(voice.symbols) for size in _shape(value)]
        weight = voice.weights.get(value.name.removeprefix(WEIGHTS_PREFIX))
        if weight is None or list(weight.shape) != shape:
            raise voice.mismatch()
        weights[value.name] = np.ascontiguousarray(weight, np.float32)
        # The runtime takes a constant from memory only in place of one that is marked as external.
        constant = graph.initializer.add(name=value.name, dims=shape)
        constant.data_type, constant.data_location = FLOAT, EXTERNAL
        constant.external_data.add(key="location", value="weights")
        graph.input.remove(value)
    return weights
