"""Both exports of voices that sample their prosody and take labels."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import sherpa_onnx
import torch
from piper import PiperVoice
from piper.phonemize_espeak import EspeakPhonemizer

from fastspeech import Voice
from fastspeech.config.synthesis import MAX_SEED, SynthesisOptions
from fastspeech.errors import VoiceError
from fastspeech.export.check import GraphControls
from fastspeech.export.endings import Endings
from fastspeech.export.network import build_graph
from fastspeech.export.onnx_file import write_onnx
from fastspeech.export.piper import write_piper
from fastspeech.export.piper.network import NOISE_SCALE
from fastspeech.model.loading import build_model
from fastspeech.text import SymbolTable, split_words, transcribe
from fastspeech.text.intonation import Label
from fastspeech.voice import VoiceFile

from .test_piper import assert_alike, said

pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning")

# eSpeak NG joins none of their words, so Piper's phonemes hold all that ours do.
SENTENCES = ("Fire destroyed our house.", "Can George choose?", "Why choose four buttons?")
TEXT = " ".join(SENTENCES)
REQUIRED = ["phones", "speaker", "pace", "pitch", "pitch_range", "energy"]


@pytest.fixture(scope="module")
def make_voice(tiny_model):
    """A maker of random voices with a renderer, and with the starter's symbols and speakers."""
    starter = VoiceFile.load("starter")

    def make(without=(), **settings):
        torch.manual_seed(0)
        symbols = tuple(symbol for symbol in starter.symbols if symbol not in without)
        voice = replace(starter, model=replace(tiny_model, **settings), symbols=symbols)
        state = build_model(voice).state_dict().items()
        weights = {name: (each + 0.05 * torch.randn_like(each)).numpy() for name, each in state}
        if voice.model.output == starter.model.output:
            weights["speakers.frame_mean"] = starter.weights["speakers.frame_mean"]
        weights["variance_adaptor.duration.out.bias"].fill(1.5)
        return replace(voice, weights=weights)

    return make


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "profiles"])
def stored(request, make_voice):
    return make_voice(melody=True, profiles=request.param)


@pytest.fixture(scope="module")
def voice(stored):
    return Voice(stored, "cpu", "fp32")


@pytest.fixture(scope="module")
def session(stored, tmp_path_factory):
    write_onnx(stored, path := tmp_path_factory.mktemp("onnx") / "voice.onnx")
    return onnxruntime.InferenceSession(path)


@pytest.fixture(scope="module")
def mel_voice(make_voice, tmp_path_factory):
    """A voice and its session. With no renderer, added silence changes none of its frames."""
    stored = make_voice(melody=True, output="mel")
    write_onnx(stored, path := tmp_path_factory.mktemp("onnx") / "voice.onnx")
    return stored, onnxruntime.InferenceSession(path)


@pytest.fixture(scope="module")
def piper_graph(stored, tmp_path_factory):
    return write_piper(stored, tmp_path_factory.mktemp("piper") / "V.onnx")[0]


def inputs_for(stored, text):
    phones = transcribe(split_words(text, "en-us")[0], "en-us").phones
    return {"phones": SymbolTable(stored.symbols).encode(phones), **GraphControls().inputs()}


def test_the_new_inputs_are_optional_and_described(session):
    assert [each.name for each in session.get_inputs()] == REQUIRED
    optional = {each.name for each in session.get_overridable_initializers()}
    assert optional == {"temperature", "seed", "labels"}
    metadata, options = session.get_modelmeta().custom_metadata_map, SynthesisOptions()
    assert json.loads(metadata["labels"]) == ["none", "fall", "rise", "prominent"]
    assert json.loads(metadata["defaults"]) == {
        "temperature": [options.temperature],
        "seed": [options.seed],
        "labels": [-1],
    }


def test_a_voice_without_melody_has_no_optional_input(make_voice):
    graph = build_graph(make_voice(melody=False)).graph
    assert [each.name for each in graph.input] == REQUIRED


@pytest.mark.parametrize("options", [{}, {"temperature": 0.0}, {"seed": MAX_SEED}])
def test_the_graph_gives_the_voices_take(mel_voice, options):
    stored, session = mel_voice
    voice = Voice(stored, "cpu", "fp32")
    types = {"temperature": np.float32, "seed": np.int64}
    given = {name: np.array([value], types[name]) for name, value in options.items()}
    for text in SENTENCES:
        expected = voice.speak(text, **options).mel
        [mel] = session.run(["mel"], inputs_for(stored, text) | given)
        spoken = np.ptp(expected, axis=0) > 0  # a voice adds silence at each end
        np.testing.assert_allclose(mel, expected[:, spoken], atol=1e-3)


def test_labels_are_derived_just_where_they_are_not_given(stored, session):
    inputs = inputs_for(stored, SENTENCES[1])

    def mel(first, last):
        labels = np.array([first, *[-1] * (len(inputs["phones"]) - 2), last], np.int64)
        return session.run(["mel"], inputs | {"labels": labels})[0]

    [default] = session.run(["mel"], inputs)
    assert np.array_equal(mel(Label.NONE, Label.RISE), default)
    assert not np.array_equal(mel(-1, Label.FALL), default)
    assert not np.array_equal(mel(Label.PROMINENT, -1), default)


def test_piper_takes_the_temperature_from_its_noise_scale(stored, voice, piper_graph):
    piper, usual = PiperVoice.load(piper_graph), SynthesisOptions().temperature
    assert_alike(said(piper, TEXT), voice.speak(TEXT).audio, stored)
    for scale, temperature in ((0, 0), (-1, 0), (NOISE_SCALE / 2, usual / 2), (1e9, 2)):
        expected = voice.speak(TEXT, temperature=temperature).audio
        assert_alike(said(piper, TEXT, noise_scale=scale), expected, stored)


def test_pipers_graph_holds_the_samplers_weights_once(piper_graph):
    [loop] = [node for node in onnx.load(piper_graph).graph.node if node.op_type == "Loop"]
    body = loop.attribute[0].g
    used = {name for node in body.node if node.op_type == "GRU" for name in node.input[1:3]}
    weights = [tensor.raw_data for tensor in body.initializer if tensor.name in used]
    assert weights and len(set(weights)) == len(weights)


def test_sherpa_onnx_gives_the_default_take(stored, voice, piper_graph):
    tokens = piper_graph.with_suffix(".tokens.txt")
    vits = sherpa_onnx.OfflineTtsVitsModelConfig(model=str(piper_graph), tokens=str(tokens))
    model = sherpa_onnx.OfflineTtsModelConfig(vits=vits)
    tts = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model, max_num_sentences=3))
    config = sherpa_onnx.GenerationConfig()
    config.silence_scale = 1
    sentences = EspeakPhonemizer().phonemize(tts.lang, TEXT)
    config.phoneme_codepoints = [[ord(point) for point in each] for each in sentences]
    assert_alike(tts.generate("", config).samples, voice.speak(TEXT).audio, stored)


def test_in_piper_a_voice_with_no_question_mark_still_asks(make_voice, tmp_path):
    stored = make_voice(without="?", melody=True)
    piper = PiperVoice.load(write_piper(stored, tmp_path / "V.onnx")[0])
    assert_alike(said(piper, TEXT), Voice(stored, "cpu", "fp32").speak(TEXT).audio, stored)
    assert not np.array_equal(said(piper, "George?"), said(piper, "George."))


@pytest.mark.parametrize("write", [write_onnx, write_piper])
def test_a_graph_that_loses_the_rise_is_refused(make_voice, tmp_path, monkeypatch, write):
    def falling(*arguments, original=Endings.forward):
        labels = original(*arguments)
        return labels.clamp(max=Label.FALL.value) if torch.jit.is_tracing() else labels

    monkeypatch.setattr(Endings, "forward", falling)
    with pytest.raises(VoiceError, match="differs from"):
        write(make_voice(melody=True), tmp_path / "V.onnx")
