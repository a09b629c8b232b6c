"""`ckpt=voice.onnx`."""

import numpy as np
import onnx
import pytest

from fastspeech import Voice
from fastspeech.cli import main
from fastspeech.errors import ConfigError, VoiceError
from fastspeech.export.onnx_file import write_onnx
from fastspeech.export.piper import write_piper
from fastspeech.graphs import store
from fastspeech.voice import VoiceFile

pytestmark = pytest.mark.slow
TEXT = 'It cost $4.07. <prosody pitch="+2st">Did it?</prosody>'


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    write_onnx(VoiceFile.load("starter"), path := tmp_path_factory.mktemp("export") / "voice.ONNX")
    return path


def test_an_export_is_the_whole_voice(exported, reference, monkeypatch):
    monkeypatch.delattr(store, "_kept")  # so that it must use its own graphs
    ours, original = VoiceFile.load(exported), VoiceFile.load("starter")
    assert (ours.info, ours.speakers, ours.model) == (
        original.info,
        original.speakers,
        original.model,
    )
    np.testing.assert_equal(dict(ours.weights), dict(original.weights))
    options = {"speaker": "john,kathleen", "seed": 2, "lexicon": {"cost": "was"}}
    found, expected = (Voice(each, "cpu") for each in (ours, original))
    np.testing.assert_array_equal(
        *(each.speak(TEXT, **options).audio for each in (found, expected))
    )
    assert found.clone(reference).speak(TEXT).seconds > 2
    assert exported.stat().st_size < 1.2 * sum(w.nbytes for w in original.weights.values())


def test_infer_and_info_take_one_with_no_renderer(mel_run, tmp_path, capsys):
    write_onnx(VoiceFile.load(mel_run), path := tmp_path / "voice.onnx")
    assert main(["infer", f"ckpt={path}", f"out={tmp_path}/a.wav"]) == 0
    assert main(["info", f"ckpt={path}"]) == 0 and "en-us" in capsys.readouterr().out
    with pytest.raises(ConfigError, match="export's name"):
        Voice.load(path).save(path)


def test_a_piper_export_gets_its_remedy(run, tmp_path):
    write_piper(VoiceFile.load(run), tmp_path / "voice.onnx")
    with pytest.raises(VoiceError, match=r"(?s)a voice for Piper.*piper -m.*format=onnx"):
        Voice.load(tmp_path / "voice.onnx")


def without_voice(model):
    [entry] = [each for each in model.metadata_props if each.key == "voice_file"]
    model.metadata_props.remove(entry)


def with_external_data(model):
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (without_voice, "from an earlier release.*export that again"),
        (with_external_data, "has external data"),
        (lambda model: model.graph.initializer[0].ClearField("raw_data"), "not a fastspeech voice"),
        (lambda model: model.Clear(), "not a fastspeech voice"),
    ],
)
def test_another_graph_is_refused(exported, tmp_path, edit, message):
    edit(model := onnx.load(exported, "protobuf"))
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(VoiceError, match=message):
        Voice.load(tmp_path / "a.onnx")


def test_a_cut_export_is_refused(exported, tmp_path):
    (tmp_path / "a.onnx").write_bytes(exported.read_bytes()[:5_000_000])
    with pytest.raises(VoiceError, match="cut short"):
        Voice.load(tmp_path / "a.onnx")
