import shutil
from dataclasses import replace

import pytest
import safetensors.torch
import torch

from fastspeech import Voice
from fastspeech.common.checkpoint_paths import list_checkpoints
from fastspeech.common.tensor_file import TensorFile
from fastspeech.errors import NewerFormatError, VoiceError
from fastspeech.model.loading import load_model
from fastspeech.voice import VoiceFile, file


def test_a_folder_a_checkpoint_and_a_voice_file_load_alike(run, tmp_path):
    shutil.copytree(run / "checkpoints", tmp_path / "checkpoints")
    expected = VoiceFile.load(run / "voice.safetensors")
    for path in (run, list_checkpoints(run)[-1], tmp_path):
        torch.testing.assert_close(VoiceFile.load(path).weights, expected.weights, rtol=0, atol=0)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_other_files_are_refused_and_no_pickle_is_run(run, tmp_path):
    torch.save(Trap(tmp_path / "ran"), tmp_path / "pickle")
    safetensors.torch.save_file({"weight": torch.ones(1)}, tmp_path / "foreign")
    (tmp_path / "short").write_bytes((run / "voice.safetensors").read_bytes()[:-10])
    for name in ("pickle", "foreign", "short"):
        with pytest.raises(VoiceError, match="not a fastspeech voice"):
            VoiceFile.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_later_format_asks_for_an_upgrade(run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "VOICE_VERSION", file.VOICE_VERSION + 1)
        VoiceFile.load(run).save(tmp_path / "later")
    with pytest.raises(VoiceError, match="Upgrade"):
        VoiceFile.load(tmp_path / "later")


def altered(run, path, section, **changes):
    stored = TensorFile.load(run / "voice.safetensors")
    description = stored.documents["fastspeech.voice"]
    (description[section] if section else description).update(changes)
    stored.save(path)
    return path


def test_a_voice_names_its_architecture_from_a_closed_list(run, mel_run, tmp_path):
    stored = TensorFile.load(run / "voice.safetensors").documents["fastspeech.voice"]
    assert stored["architecture"] == "fastspeech-source-filter"
    assert VoiceFile.load(mel_run).architecture == "fastspeech-mel"
    with pytest.raises(NewerFormatError, match=r"architecture 'os\.system'.*Upgrade"):
        VoiceFile.load(altered(run, tmp_path / "voice", None, architecture="os.system"))


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("model", "encoder_blocks", 100_000),
        ("model", "decoder_blocks", 2),
        ("model", "width", 2**20),
        ("model", "conv_width", 10**30),
        ("model", "conv_width", 48.5),
        ("model", "width", "32"),
        ("mel", "fft_size", 2**34),
        ("mel", "bands", 10**9),
        ("mel", "hop", 0),
        ("mel", "hop", 255),
        ("mel", "sample_rate", 10**12),
        (None, "speakers", []),
        (None, "language", None),
        (None, "symbols", [1, 2]),
    ],
)
def test_sizes_are_checked_against_the_tensors_before_anything_is_built(
    run, tmp_path, section, key, value
):
    path, built = altered(run, tmp_path / "voice", section, **{key: value}), []
    with (
        torch.nn.modules.module.register_module_parameter_registration_hook(
            lambda _, __, parameter: built.append(parameter.is_meta)
        ),
        pytest.raises(VoiceError, match="settings"),
    ):
        Voice.load(path)
    assert all(built) and len(built) < 1000


@pytest.mark.parametrize("name", ["filterbank", "model.head.projection.bias"])
@pytest.mark.parametrize("dtype", [torch.int32, torch.complex64, torch.float8_e4m3fn])
def test_a_tensor_of_another_type_is_refused(run, tmp_path, name, dtype):
    stored = TensorFile.load(run / "voice.safetensors")
    stored.tensors[name] = stored.tensors[name].to(dtype)
    stored.save(tmp_path / "voice")
    with pytest.raises(VoiceError, match="Give a run folder"):
        VoiceFile.load(tmp_path / "voice")


def test_a_model_has_weights_of_its_own(run):
    voice = VoiceFile.load(run)
    torch.nn.init.zeros_(load_model(voice).head.projection.weight)
    assert voice.weights["head.projection.weight"].any()
    with pytest.raises(VoiceError, match="do not fit"):
        load_model(replace(voice, symbols=voice.symbols[1:]))
