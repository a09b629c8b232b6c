"""Piper's inputs and output, round a loop over the sentences that they hold."""

from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnx import TensorProto, compose, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.export.network import min_durations
from fastspeech.export.piper.phonemes import Spellings
from fastspeech.export.piper.sentence import NextSentence, symbols_to_read
from fastspeech.export.piper.tokenizer import Boundary, Tokenizer
from fastspeech.graphs.tracing import OPSET, Port, trace
from fastspeech.voice import VoiceFile

LENGTH_SCALES = (0.25, 4.0)  # those of `pace`
TEMPERATURES = (0.0, 2.0)  # those of `temperature`
# This gives the default temperature. It is Piper's usual value, and sherpa-onnx's default.
NOISE_SCALE = 0.667

# The loop's state.
_MORE = Port("more", ())
_START = Port("start", ())
_AUDIO = Port("audio_before", ("samples_before",))
# What the loop's body reads from the graph round it.
_SHARED = (
    Port("tokens", ("phones", 3)),
    Port("boundaries", ("phones",)),
    Port("speaker", (1,)),
    Port("pace", (1,)),
)
_TEMPERATURE = Port("temperature", (1,))  # shared too, if the voice has melody


class _Prologue(nn.Module):
    """Turns Piper's inputs into the loop's first state, and all that its passes share."""

    def __init__(self, tokenizer: Tokenizer, hop: int, has_melody: bool) -> None:
        super().__init__()
        self.tokenizer, self.silence = tokenizer, torch.zeros(hop)
        self.has_melody = has_melody

    def forward(
        self, ids: Tensor, lengths: Tensor, scales: Tensor, sid: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        tokens, boundaries = self.tokenizer(ids[0, : lengths[0]])
        start = torch.ones((), dtype=torch.int64)
        more = start < boundaries.shape[0]
        # Piper scales audio to its peak, so where there is nothing to say it needs true zeros.
        audio = self.silence[: (1 - more.long()) * self.silence.shape[0]]
        pace = 1 / scales[1:2].clamp(*LENGTH_SCALES).double()
        speaker = lengths * 0 + (0 if sid is None else sid)
        outputs = more, start, audio, tokens, boundaries, speaker, pace
        if not self.has_melody:
            return outputs
        temperature = scales[:1] / NOISE_SCALE * SynthesisOptions().temperature
        return *outputs, temperature.clamp(*TEMPERATURES)


def build_graph(voice: VoiceFile, table: Spellings) -> onnx.ModelProto:
    """Return the graph with Piper's interface. `table` is from `spellings`."""
    has_melody = bool(voice.model.melody)
    shared = (*_SHARED, _TEMPERATURE) if has_melody else _SHARED
    scales = "The second is length_scale. The others are not read."
    if has_melody:
        scales = "The first is noise_scale, and the second length_scale. The third is not read."
    inputs = {
        Port("input", (1, "phonemes"), "Ids from phoneme_id_map."): torch.arange(1, 30)[None],
        Port("input_lengths", (1,), "How many of them to read."): torch.tensor([29]),
        Port("scales", (3,), scales): torch.ones(3),
    }
    if len(voice.speakers) > 1:  # or Piper gives none
        inputs[Port("sid", (1,), "An id from speaker_id_map.")] = torch.tensor([0])
    opening = _Prologue(Tokenizer(symbols_to_read(voice), table), voice.mel.hop, has_melody)
    model = trace(opening, inputs, [_MORE, _START, _AUDIO, *shared])

    graph, state = model.graph, [_MORE.name, _START.name, _AUDIO.name]
    graph.node.extend(
        [
            helper.make_node("Loop", ["", *state], ["stop", "audio"], body=_body(voice, shared)),
            helper.make_node("Constant", [], ["outer_axes"], value_ints=[0, 1, 2]),
            helper.make_node("Unsqueeze", ["audio", "outer_axes"], ["output"]),
        ]
    )
    graph.value_info.extend(graph.output)
    del graph.output[:]
    shape, about = (1, 1, 1, "samples"), "The waveform."
    graph.output.append(helper.make_tensor_value_info("output", TensorProto.FLOAT, shape, about))
    return model


def _body(voice: VoiceFile, shared: Sequence[Port]) -> onnx.GraphProto:
    tokens = torch.tensor([[int(min_durations(voice).argmax()), 0, 0]] * 7)
    examples = (
        tokens,
        torch.full((7,), Boundary.WORD.value),
        torch.tensor([0]),
        torch.ones(1).double(),
        torch.ones(1),
    )
    inputs = {_START: torch.tensor(1), _AUDIO: torch.zeros(5)}
    inputs |= dict(zip(shared, examples[: len(shared)], strict=True))
    outputs = [Port("more_after", ()), Port("stop", ()), Port("audio_after", ("samples_after",))]
    traced = trace(NextSentence(voice), inputs, outputs).graph
    _fold_constants(traced)

    prefix = "sentence/"  # no name may be in both graphs
    body = compose.add_prefix_graph(traced, prefix)
    own = [
        helper.make_tensor_value_info(prefix + "count", TensorProto.INT64, ()),
        helper.make_tensor_value_info(prefix + _MORE.name, TensorProto.BOOL, ()),
        *body.input[: -len(shared)],
    ]
    taken = [helper.make_node("Identity", [name], [prefix + name]) for name, _, _ in shared]
    return helper.make_graph([*taken, *body.node], "sentence", own, body.output, body.initializer)


def _fold_constants(graph: onnx.GraphProto) -> None:
    """Fold the constants now. An older runtime warns of each one that it folds inside a loop."""
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The sampler's steps share their weights through Identity nodes, and folding would copy them.
    weights = {name for node in graph.node if node.op_type == "GRU" for name in node.input[1:4]}
    nodes, originals = [], dict[str, str]()
    for node in graph.node:
        node.input[:] = [originals.get(name, name) for name in node.input]
        if node.op_type == "Identity" and node.output[0] in weights:
            originals[node.output[0]] = node.input[0]
        elif all(name in known for name in node.input if name):
            inputs = {name: known[name] for name in node.input if name}
            values: Any = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, inputs)
            known.update(zip(node.output, values, strict=True))
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    tensors = [numpy_helper.from_array(known[name], name) for name in known if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors))
