import json
import re
import shutil
from dataclasses import asdict, fields, replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from fastspeech import Voice
from fastspeech.cli import main
from fastspeech.common import files
from fastspeech.errors import VoiceError
from fastspeech.export.check import Comparison, GraphControls
from fastspeech.export.network import Network, optional_inputs
from fastspeech.export.onnx_file import write_onnx
from fastspeech.graphs.tracing import Port, trace
from fastspeech.model.blocks import ConvFeedForward, Stack
from fastspeech.model.fastspeech import Decoder
from fastspeech.model.variance_adaptor import VarianceAdaptor
from fastspeech.ops import FusedGRU, Packing
from fastspeech.ops.one_clip import OneClip
from fastspeech.synthesis.voice import Options
from fastspeech.text import SymbolTable, split_words, transcribe
from fastspeech.voice import VoiceFile

# The tracer warns where it makes a constant of something that another sentence would change.
pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning")

CHANGED = [
    GraphControls(speaker=1, pace=0.5, pitch=4),
    GraphControls(speaker=2, pace=1.3, pitch=-2.5, pitch_range=0, energy=6),
    GraphControls(pace=4, pitch_range=1.8, energy=-95),
]


@pytest.fixture(scope="module")
def exported(random_voice, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "new folder" / "voice.onnx"
    write_onnx(random_voice, path)
    return path


@pytest.fixture(scope="module")
def comparison(random_voice, exported):
    return Comparison(random_voice, exported)


@pytest.mark.parametrize("phones", [1, 20, 500])
@pytest.mark.parametrize("settings", [GraphControls(), *CHANGED])
def test_onnx_runtime_matches_pytorch(comparison, phones, settings):
    difference = comparison.run(phones, settings)
    assert difference.mel < 1e-3
    assert difference.moved == 0


def test_durations_match_at_any_pace(comparison):
    for seed, pace in enumerate(np.geomspace(0.25, 4, 15)):
        assert comparison.run(2 + seed % 9, GraphControls(pace=pace), seed).moved == 0


def test_mels_are_compared_on_the_same_durations(comparison, monkeypatch):
    def slower(*arguments, original=VarianceAdaptor.predict):
        log_durations, prosody = original(*arguments)
        return log_durations + 0.2, prosody

    monkeypatch.setattr(VarianceAdaptor, "predict", slower)
    difference = comparison.run(20, CHANGED[1])
    assert difference.moved > 0 and difference.mel < 1e-3


def test_the_graph_has_an_input_for_every_option(exported):
    """A new option needs an input in export/network.py, or a reason here to have none."""
    inputs = {each.name for each in onnx.load(exported).graph.input}
    of_the_front_end = {"lexicon", "text_format"}
    assert inputs - {"phones", "labels"} == set(Options.__annotations__) - of_the_front_end


@pytest.mark.parametrize("name", [field.name for field in fields(GraphControls)])
def test_each_input_reaches_the_mel_as_its_option_does(name, random_voice, exported):
    voice, session = Voice(random_voice, "cpu"), onnxruntime.InferenceSession(exported)
    phones = transcribe(split_words("Keep it.", "en-us")[0], "en-us").phones
    tokens, mels = SymbolTable(random_voice.symbols).encode(phones), []
    for controls in (GraphControls(), GraphControls(**{name: 2})):
        options = asdict(controls) | {"speaker": voice.speakers[controls.speaker]}
        expected = voice.speak("Keep it.", **options).mel
        mels += session.run(["mel"], {"phones": tokens, **controls.inputs()})
        np.testing.assert_allclose(mels[-1], expected[:, np.ptp(expected, axis=0) > 0], atol=1e-3)
    assert mels[0].shape != mels[1].shape or np.abs(mels[0] - mels[1]).max() > 0.01


def test_the_file_has_the_interface_of_version_1(exported, random_voice):
    model = onnx.load(exported)

    def described(values):
        return [onnx.helper.printable_value_info(value) for value in values]

    assert described(model.graph.input) == [
        "%phones[INT64, phonesx3]",
        "%speaker[INT64, 1]",
        *(f"%{name}[FLOAT, 1]" for name in ("pace", "pitch", "pitch_range", "energy")),
        "%temperature[FLOAT, 1]",
        "%seed[INT64, 1]",
        "%labels[INT64, labels]",
    ]
    assert described(model.graph.output) == ["%durations[INT64, phones]", "%mel[FLOAT, 80xframes]"]
    assert described(model.graph.value_info) == [
        f"%encoded[FLOAT, phonesx{random_voice.model.width + 6}]",
        "%frame_phones[INT64, frames]",
    ]
    assert all(value.doc_string for value in (*model.graph.input, *model.graph.output))
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    assert model.ir_version == 8


def test_the_metadata_describes_the_inputs(exported, random_voice):
    model = onnx.load(exported)
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert (metadata["version"], metadata["language"]) == (1, "en-us")
    assert metadata["symbols"] == list(random_voice.symbols)
    info = [metadata[key] for key in ("name", "author", "licence", "credits")]
    assert info == ['Zoë "Z"', None, "CC0-1.0", ["Read by Kim."]]
    assert metadata["speakers"] == ["a", "b", "c"]
    assert metadata["mel"] == asdict(random_voice.mel)
    assert len(metadata["stresses"]) == len(random_voice.weights["encoder.stress.weight"])
    assert len(metadata["places"]) == len(random_voice.weights["encoder.place.weight"])
    kinds = {node.op_type for node in model.graph.node}
    assert {"GRU", "Gemm"} <= kinds and not kinds & {"Loop", "If", "NonZero"}
    assert {node.domain for node in model.graph.node} == {""}


@pytest.fixture
def documented(monkeypatch, tmp_path):
    """The examples of docs/export.md, to be run in an empty folder."""
    page = (files.bundled("docs") / "export.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


def test_the_documented_example_says_what_the_voice_says(mel_run, documented):
    assert main(["export", f"ckpt={mel_run}", "out=voice.onnx"]) == 0
    exec(documented[0], example := {})
    controls = {name: float(value[0]) for name, value in example["controls"].items()}
    speech = Voice.load(mel_run, device="cpu", precision="fp32").speak(example["text"], **controls)
    spoken = np.ptp(speech.mel, axis=0) > 0  # a voice adds silence at each end
    np.testing.assert_allclose(example["mel"], speech.mel[:, spoken], atol=1e-3)


def mel_from_halves(path, example, inputs):
    """Cut a graph in two with the documented example, and run one half after the other."""
    shutil.copy(path, "voice.onnx")
    exec(example, {})
    first = {name: value for name, value in inputs.items() if name != "energy"}
    encoded, durations = onnxruntime.InferenceSession("encoder.onnx").run(None, first)
    between = {"encoded": encoded, "durations": durations, "energy": inputs["energy"]}
    between["frame_phones"] = np.arange(len(durations)).repeat(durations)
    [mel] = onnxruntime.InferenceSession("decoder.onnx").run(None, between)
    return mel


def test_the_documented_halves_give_the_same_mel(exported, documented):
    inputs = {"phones": np.array([[6, 1, 1], [1, 0, 0], [9, 0, 2]]), **CHANGED[1].inputs()}
    [whole] = onnxruntime.InferenceSession(exported).run(["mel"], inputs)
    np.testing.assert_allclose(mel_from_halves(exported, documented[1], inputs), whole, atol=1e-5)


def test_a_change_to_the_model_reaches_the_file(random_voice, exported, tmp_path, monkeypatch):
    def changed(*arguments, original=ConvFeedForward.forward):
        return original(*arguments).tanh()

    monkeypatch.setattr(ConvFeedForward, "forward", changed)
    write_onnx(random_voice, path := tmp_path / "voice.onnx")
    assert Comparison(random_voice, path).run(20, GraphControls()).mel < 1e-3
    assert Comparison(random_voice, exported).run(20, GraphControls()).mel > 1e-3


def test_another_network_of_the_same_layers_needs_no_graph_of_its_own(mel_model):
    class OtherNetwork(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.stack = Stack(mel_model, 1)
            self.gru = FusedGRU(mel_model.width, 8, num_layers=2)
            self.samples = torch.nn.ConvTranspose1d(8, 1, 8, stride=4, padding=2)

        def forward(self, x, packing=None):
            packing = packing or OneClip.over(x)
            states, _ = self.gru.forward_packed(self.stack(x, packing), packing)
            return self.samples(states.T[None]).flatten()

    torch.manual_seed(0)
    network, width = OtherNetwork().eval(), mel_model.width
    inputs = {Port("x", ("frames", width)): torch.randn(7, width)}
    graph = trace(network, inputs, [Port("audio", ("samples",))])
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    for frames in (1, 50):
        x = torch.randn(frames, width)
        expected = network(x, Packing.of([frames], gap=0)).detach()
        np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], expected, atol=1e-5)


@pytest.mark.parametrize(("part", "method"), [(Decoder, "forward"), (VarianceAdaptor, "predict")])
def test_a_model_that_the_graph_does_not_follow_is_refused(
    random_voice, exported, tmp_path, monkeypatch, part, method
):
    def changed(*arguments, original=getattr(part, method)):  # noqa: B008
        result = original(*arguments)
        if torch.jit.is_tracing():
            return result
        return result + 0.002 if part is Decoder else (result[0] + 0.05, result[1])

    monkeypatch.setattr(part, method, changed)
    shutil.copy(exported, path := tmp_path / "voice.onnx")
    with pytest.raises(VoiceError, match="differs from PyTorch"):
        write_onnx(random_voice, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [exported.read_bytes()]


def test_a_diverged_voice_is_refused(random_voice, tmp_path):
    weights = {**random_voice.weights, "speakers.frame_mean": np.full((3, 80), np.nan, np.float32)}
    with pytest.raises(VoiceError, match="NaN"):
        write_onnx(replace(random_voice, weights=weights), tmp_path / "voice.onnx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("out=voice.safetensors", "Name a .onnx file"),
        ("out=v.onnx format=trt", "Choose from: onnx, mels, piper"),
        ("out=v.json format=piper", "Name a .onnx file"),
        ("out=v.onnx data.path=corpus", "add format=mels"),
        ("out=v.onnx format=mels", "writes a folder"),
        ("out=/dev/null/v.onnx", "Cannot write to"),
    ],
)
def test_wrong_keys_are_refused_before_the_voice_is_read(arguments, message, capsys):
    assert main(["export", "ckpt=absent", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.fixture(scope="module")
def with_renderer(run, tmp_path_factory):
    voice, path = VoiceFile.load(run), tmp_path_factory.mktemp("onnx") / "voice.onnx"
    write_onnx(voice, path)
    return voice, path


@pytest.mark.slow
def test_the_docs_give_the_outputs_in_their_order(with_renderer):
    page = (files.bundled("docs") / "export.md").read_text(encoding="utf-8")
    documented = re.findall(r"`(\w+)` \(", re.findall("The outputs, in order.*", page)[0])
    assert documented == [output.name for output in onnx.load(with_renderer[1]).graph.output]


@pytest.mark.parametrize("phones", [1, 300])
def test_a_graph_with_a_renderer_matches_pytorch(with_renderer, phones):
    comparison = Comparison(*with_renderer)
    for settings in (GraphControls(), replace(CHANGED[1], speaker=0)):
        difference = comparison.run(phones, settings)
        assert difference.mel < 1e-3 and difference.moved == 0


def test_its_audio_is_pytorchs_and_it_can_be_cut_in_two(with_renderer, documented):
    voice, path = with_renderer
    inputs = {"phones": np.array([[0, 0, 0], [9, 1, 1], [12, 0, 2]]), **GraphControls().inputs()}
    _, mel, audio = onnxruntime.InferenceSession(path).run(None, inputs)
    with torch.no_grad():
        every_input = (inputs | optional_inputs(voice)).values()
        expected = Network(voice)(*map(torch.from_numpy, every_input))[2].numpy()
    np.testing.assert_allclose(audio, expected, atol=1e-3 * np.abs(expected).max())
    assert not {node.op_type for node in onnx.load(path).graph.node} & {"Loop", "If", "NonZero"}

    np.testing.assert_allclose(mel_from_halves(path, documented[1], inputs), mel, atol=1e-3)
