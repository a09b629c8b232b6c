from types import SimpleNamespace

import pytest
import torch

from fastspeech import doctor
from fastspeech.cli import main


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_a_sound_machine_passes(capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    for part in (torch.__version__, "nvcc", "Device cpu", "fp16_master", "not tf32", "u_gate"):
        assert part in report
    assert "all match" in report and "WRONG" not in report


@pytest.mark.slow
def test_a_mismatch_is_named_and_fails(edit_source, capsys):
    edit_source("gates.h", "return tanh_gradient(a, b * c)", "return tanh_gradient(a, b + c)")
    assert main(["doctor"]) == 1
    wrong = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "WRONG" in line]
    assert wrong == ["tanh_gradient_mul", "gru"]


def test_a_gpu_that_cannot_build_is_described_and_fails(hardware, monkeypatch, tmp_path, capsys):
    hardware("7.5")
    card = SimpleNamespace(name="Tesla T4", major=7, minor=5, total_memory=16 << 30)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert not doctor.examine()
    report = capsys.readouterr().out.partition("Device cuda:0")[2]
    for part in ("T4, compute capability 7.5", "auto is fp16_master", "not bf16_amp", "No nvcc"):
        assert part in report
