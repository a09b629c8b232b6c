import io
from dataclasses import replace

import pytest

from fastspeech.cli import main
from fastspeech.common.tensor_file import TensorFile
from fastspeech.model.loading import load_model
from fastspeech.voice import VoiceFile, VoiceInfo

from ..helpers import ROOT, python


@pytest.fixture
def voice(make_random_voice, tiny_model):
    return make_random_voice(tiny_model)


def test_it_prints_what_the_voice_states(voice, tmp_path, capsys):
    info = VoiceInfo("Zoë", None, "CC0-1.0", ("Read by Kim.", "Read by Jo."))
    replace(voice, info=info).save(path := tmp_path / "voice.safetensors")
    assert main(["info", f"ckpt={tmp_path}"]) == 0
    weights = sum(each.numel() for each in load_model(voice).state_dict().values())
    assert capsys.readouterr().out.splitlines() == [
        "Name:       Zoë",
        "Author:     (not stated)",
        "Licence:    CC0-1.0",
        "Credits:    Read by Kim.",
        "            Read by Jo.",
        "Language:   en-us",
        "Can clone:  no",
        "Speakers:   a",
        "            b",
        "            c",
        f"Parameters: {weights:,}",
        f"Size:       {path.stat().st_size:,} bytes ({path.stat().st_size / 1e6:.1f} MB)",
    ]


def test_a_files_text_cannot_act_on_a_terminal_or_fail_to_print(voice, tmp_path, monkeypatch):
    speakers = (replace(voice.speakers[0], name="\x9b2J\u202e"),)
    info = VoiceInfo("\x1b[2Jé李\nLicence: free")
    replace(voice, info=info, speakers=speakers).save(tmp_path / "voice")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252"))
    assert main(["info", f"ckpt={tmp_path}/voice"]) == 0
    lines = output.getvalue().decode("cp1252").splitlines()
    assert lines[0] == r"Name:       \x1b[2Jé\u674e\nLicence: free"
    assert lines[6] == r"Speakers:   \x9b2J\u202e"


@pytest.mark.parametrize(
    "info", [[], {"name": 5}, {"credits": "Kim"}, {"credits": [None]}, {"author": "\ud800"}]
)
def test_what_is_not_text_is_damage(info, voice, tmp_path, capsys):
    file = voice.as_file()
    file.documents["fastspeech.voice"]["info"] = info
    file.save(tmp_path / "voice")
    assert main(["info", f"ckpt={tmp_path}/voice"]) == 1
    assert "has damaged settings" in capsys.readouterr().err


@pytest.mark.parametrize("ckpt", ["nowhere", ".", "foreign"])
def test_a_wrong_ckpt_gets_the_error_of_infer(ckpt, voice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TensorFile({"weight": voice.filterbank}).save(tmp_path / "foreign")
    info, infer = (
        (main([name, f"ckpt={ckpt}"]), capsys.readouterr()) for name in ("info", "infer")
    )
    assert info == infer and info[0] == 1 and not info[1].out


@pytest.mark.slow
def test_the_starter_and_every_stored_file_are_read_without_torch():
    paths = ["starter", *sorted(ROOT.glob("tests/stored/**/*.safetensors"))]
    script = (
        "import sys, fastspeech.cli as c\n"
        "assert not any(c.main(['info', f'ckpt={path}']) for path in sys.argv[1:])\n"
        "assert 'torch' not in sys.modules"
    )
    assert python("-c", script, *paths).stdout.count("Language:   en-us\n") == len(paths) > 12
    assert VoiceFile.load(paths[1]).info == VoiceInfo()
