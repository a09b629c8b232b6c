"""The three graphs that ONNX Runtime speaks with, traced from `model.inference`.

They hold no weights and no speaker, so they serve every voice of one shape. A change to what they
compute must raise `GRAPHS_VERSION` in `store.py`.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from fastspeech.graphs.session import session_options
from fastspeech.graphs.tracing import Port, trace
from fastspeech.model import inference
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.model.interface import (
    NO_BREAK,
    Controls,
    Prediction,
    Sentence,
    from_named,
    to_named,
)
from fastspeech.model.loading import load_model
from fastspeech.ops import use_kernels
from fastspeech.ops.tracing import exporting
from fastspeech.voice import VoiceFile

_PHONES = 7  # of the example
_WINDOW = {"start": torch.tensor(3), "stop": torch.tensor(9)}
_BY_PHONE = {"tokens", "min_durations", "rate", "labels", "encoded", "prosody", "durations"}
_BY_PHONE |= {"silence", "pitch", "pitch_range", "energy", "breaks", "lengths", "glide"}

Named = Mapping[str, Tensor]


def _predict(model: AcousticModel, inputs: Named) -> Named:
    [found] = inference.predict(model, [from_named(Sentence, inputs)])
    return {name: each for name, each in to_named(found).items() if name not in inputs}


def _decode(model: AcousticModel, inputs: Named) -> Named:
    prediction, controls = from_named(Prediction, inputs), from_named(Controls, inputs)
    [found] = inference.decode(model, [prediction], [controls], (inputs["start"], inputs["stop"]))
    return {"frames": found.frames, "frame_pitch": found.pitch, "lengths": found.lengths}


def _vocode(model: AcousticModel, inputs: Named) -> Named:
    window = inputs["start"], inputs["stop"]
    audio, mel = inference.vocode_window(model.head, inputs["frames"], window)
    return {"mel": mel} if audio is None else {"mel": mel, "audio": audio}


class _Function(nn.Module):
    """A function of a model and of named tensors, as the module that the exporter needs."""

    def __init__(
        self, model: AcousticModel, call: Callable[..., Named], names: Sequence[str]
    ) -> None:
        super().__init__()
        self.model, self._call, self._names = model, call, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return (*self._call(self.model, dict(zip(self._names, inputs, strict=True))).values(),)


@torch.no_grad()
def trace_graphs(voice: VoiceFile) -> dict[str, bytes]:
    """Return the graphs `predict`, `decode` and `vocode` for voices of this one's shape."""
    model, ones = load_model(voice).eval(), torch.ones(_PHONES, dtype=torch.int64)
    sentence = Sentence(
        torch.zeros(_PHONES, 3, dtype=torch.int64),
        ones,
        model.speakers(torch.tensor([0])),
        pace=torch.ones(1).double(),
        rate=ones.double(),
        ends_paragraph=torch.ones(1).double(),
        labels=0 * ones,
        temperature=torch.ones(1),
        seed=torch.tensor([0]),
    )
    with use_kernels("reference"):
        [prediction] = inference.predict(model, [sentence])
        controls = inference.neutral_controls(prediction)._replace(breaks=NO_BREAK * ones)
        [decoding] = inference.decode(model, [prediction], [controls])
        return {
            "predict": _graph(model, _predict, to_named(sentence)),
            "decode": _graph(model, _decode, to_named(prediction) | to_named(controls) | _WINDOW),
            "vocode": _graph(model, _vocode, {"frames": decoding.frames, **_WINDOW}),
        }


def _graph(model: AcousticModel, call: Callable[..., Named], inputs: Named) -> bytes:
    def port(name: str, example: Tensor) -> Port:
        shape: list[Any] = list(example.shape)
        if name in _BY_PHONE:
            shape[0] = "phones"
        elif name in ("frames", "frame_pitch", "mel", "audio"):
            shape[0] = f"{name}_length"
        return Port(name, tuple(shape))

    with exporting():
        outputs = [port(*each) for each in call(model, inputs).items()]
    examples = {port(*each): each[1] for each in inputs.items()}
    graph = trace(_Function(model, call, [*inputs]), examples, outputs, with_weights=False)
    for value in graph.graph.input:
        if value.name == "model.encoder.symbol.weight":
            value.type.tensor_type.shape.dim[0].dim_param = "symbols"
    return _simplified(graph)


def _simplified(graph: onnx.ModelProto) -> bytes:
    """Fold constants and merge repeated nodes now, which would otherwise slow every start."""
    with tempfile.TemporaryDirectory() as folder:
        options = session_options()
        # This level writes only ONNX's own operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path := Path(folder, "graph.onnx"))
        onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        simple = onnx.load(path)
    del simple.opset_import[:], simple.graph.value_info[:]
    simple.opset_import.extend(graph.opset_import)
    for node in simple.graph.node:
        node.ClearField("name")
    return simple.SerializeToString()
