"""Exporting with `reference=`."""

import json

import onnx
import pytest
from piper import PiperVoice

from fastspeech import Voice
from fastspeech.cli import main
from fastspeech.synthesis import cloning
from fastspeech.voice import VoiceFile

from .test_piper import TEXT, assert_alike, said


@pytest.fixture
def export(reference, tmp_path):
    def run(format):
        keys = f"reference={reference}", f"format={format}"  # the starter, with no ckpt
        assert main(["export", *keys, f"out={tmp_path}/me.onnx"]) == 0
        for path in tmp_path.iterdir():
            assert reference.stem.encode() not in path.read_bytes()
        return tmp_path / "me.onnx"

    return run


@pytest.mark.slow
def test_piper_speaks_as_the_clone(export, reference):
    piper, clone = (
        PiperVoice.load(export("piper")),
        cloning.clone(VoiceFile.load("starter"), reference),
    )
    assert piper.config.num_speakers == 1
    assert_alike(said(piper, TEXT), Voice(clone, "cpu", "fp32").speak(TEXT).audio, clone)


@pytest.mark.slow
def test_the_graph_of_a_clone_has_one_speaker_and_the_starters_credits(export):
    about = {each.key: json.loads(each.value) for each in onnx.load(export("onnx")).metadata_props}
    assert (about["speakers"], about["name"], about["licence"]) == (["me"], None, None)
    assert tuple(about["credits"][:-1]) == VoiceFile.load("starter").info.credits


def test_the_mels_of_a_corpus_take_no_reference(reference, tmp_path, capsys):
    keys = "ckpt=starter", f"reference={reference}", "format=mels", f"out={tmp_path}/mels"
    assert main(["export", *keys]) == 2
    assert "Leave out reference" in capsys.readouterr().err


def test_without_a_reference_a_voice_must_be_named(tmp_path, capsys):
    assert main(["export", f"out={tmp_path}/me.onnx"]) == 2
    assert "ckpt=" in capsys.readouterr().err
