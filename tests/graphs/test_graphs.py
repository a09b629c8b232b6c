"""The graphs that a voice carries: where they come from, and what they may hold."""

import logging
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper

from fastspeech import Voice
from fastspeech.common import files, onnx_schema
from fastspeech.errors import VoiceError
from fastspeech.graphs import speaking, store
from fastspeech.voice import VoiceFile
from fastspeech.voice.graphs import Graphs
from fastspeech.voice.locating import starter_file


@pytest.fixture
def traces(tmp_path, monkeypatch):
    """The voices that were traced, starting from an empty cache."""
    seen, trace = [], speaking.trace_graphs
    monkeypatch.setattr(files, "cache_root", lambda: tmp_path / "cache")
    monkeypatch.setattr(speaking, "trace_graphs", lambda voice: seen.append(voice) or trace(voice))
    return seen


def test_the_starter_its_descendants_and_a_finished_run_need_no_tracing(run, traces):
    for stored in (VoiceFile.load(run), replace(VoiceFile.load("starter"), graphs=None)):
        Voice(stored, "cpu")
    assert not traces and starter_file().stat().st_size < 20e6


@pytest.mark.slow
def test_a_voice_with_none_or_with_outdated_ones_pays_once(run, traces, monkeypatch, caplog):
    expected = Voice.load(run, device="cpu").speak("Go on.").audio
    monkeypatch.setattr(store, "GRAPHS_VERSION", store.GRAPHS_VERSION + 1)
    with caplog.at_level(logging.INFO, "fastspeech"):
        for stored in (VoiceFile.load(run), replace(VoiceFile.load(run), graphs=None)):
            np.testing.assert_array_equal(Voice(stored, "cpu").speak("Go on.").audio, expected)
    assert len(traces) == caplog.text.count("Making graphs") == 1
    [cached] = (files.cache_root() / "graphs").iterdir()
    cached.write_bytes(b"damaged")
    Voice.load(run, device="cpu")
    assert len(traces) == 2


def test_our_part_of_the_schema_has_onnxs_numbers():
    def compare(ours, theirs):
        for field in ours.fields:
            real = theirs.fields_by_name[field.name]
            assert field.number == real.number
            if field.message_type:
                compare(field.message_type, real.message_type)

    compare(onnx_schema.ModelProto.DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)
    assert onnx.TensorProto.FLOAT == onnx_schema.FLOAT
    assert onnx.TensorProto.EXTERNAL == onnx_schema.EXTERNAL


def external(tensor):
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="secret")
    return tensor


def add_node(*arguments, **attributes):
    return lambda model: model.graph.node.append(helper.make_node(*arguments, **attributes))


EDITS = {
    "external data, in a weight": lambda model: external(model.graph.initializer[0]),
    "external data, in a node": add_node("Constant", [], ["x"], value=external(onnx.TensorProto())),
    "a custom operator, by its domain": add_node("Gelu", ["start"], ["x"], domain="com.microsoft"),
    "a custom operator, as a function": lambda model: model.functions.add(name="Relu"),
    "a nested graph": add_node("Loop", [], ["x"], body=onnx.GraphProto(name="body")),
    "a damaged graph, by an unknown operator": add_node("Launch", ["start"], ["x"]),
    "a damaged graph, that is empty": lambda model: model.Clear(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_graph_that_is_not_self_contained_is_refused(run, tmp_path, edit):
    stored = VoiceFile.load(run)
    graphs = {name: stored.graphs[name] for name in stored.graphs.packed}
    EDITS[edit](model := onnx.load_from_string(graphs["decode"]))
    graphs = Graphs.of(stored.graphs.key, graphs | {"decode": model.SerializeToString()})
    replace(stored, graphs=graphs).save(tmp_path / "voice")
    with pytest.raises(VoiceError, match=edit.partition(",")[0]):
        Voice.load(tmp_path / "voice", device="cpu")


@pytest.mark.parametrize("content", [b"", b"not zlib", bytes(2**27)], ids=["none", "text", "huge"])
def test_bytes_that_are_no_graph_are_refused(run, content):
    stored = VoiceFile.load(run)
    packed = Graphs.of("", {"vocode": content}).packed
    if content == b"not zlib":
        packed = {"vocode": np.frombuffer(content, np.uint8)}
    graphs = Graphs(stored.graphs.key, {**stored.graphs.packed, **packed})
    with pytest.raises(VoiceError, match="damaged graph"):
        Voice(replace(stored, graphs=graphs), "cpu")
