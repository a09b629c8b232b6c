"""Choosing a backend, and that the two agree. The other tests here run on both."""

import os
import subprocess
import sys

import numpy as np
import pytest

from fastspeech import Voice
from fastspeech.errors import ConfigError
from fastspeech.synthesis import backends
from fastspeech.synthesis.backends import choose_backend, onnx

LONG = "We walk the dog, " * 9 + 'and <break time="1s"/> <prosody rate="70%">then</prosody> go?'
# The libraries that a speaking-only install lacks.
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "scipy", "librosa", "numba", "onnx"]))
import fastspeech.server.app, fastspeech.server.process
from fastspeech import Voice
from fastspeech.cli import main

run, mel_run, reference, out = sys.argv[1:]
plan = (starter := Voice.load()).plan("<emphasis>Go</emphasis> 4 miles.", speaker="john,kathleen")
plan.words[0].phones[0].duration *= 2
starter.render(plan).save(f"{out}/plan.wav")
starter.clone(reference).save(f"{out}/me.safetensors")
for name, key in enumerate([f"ckpt={run}", f"ckpt={mel_run}", f"ckpt={out}/me.safetensors"]):
    assert main(["infer", key, "text=We go. We walk.", f"out={out}/{name}.mp3"]) == 0
assert main(["infer", f"ckpt={run}/checkpoints/best.safetensors", f"out={out}/best.wav"]) == 1
assert main(["infer", "precision=bf16_amp", f"out={out}/half.wav"]) == 2
assert main(["train"]) == 2
"""


@pytest.mark.slow
def test_voices_speak_with_no_torch_compiler_or_cache(run, mel_run, reference, tmp_path):
    home = tmp_path / "home"
    variables = {
        "HOME": home,
        "XDG_CACHE_HOME": home,
        "FASTSPEECH_CACHE": home / "ours",
        "PATH": "",
    }
    inherited = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, run, mel_run, reference, tmp_path],
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len([*tmp_path.glob("*.png")]) == 4
    assert (
        "making them needs torch" in done.stderr and "precision=bf16_amp needs torch" in done.stderr
    )
    assert "train needs the whole package" in done.stderr
    assert [path.name for path in home.iterdir()] == ["ours"]  # no telemetry's identifier


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "onnx"),
        ({"device": "cpu", "precision": "fp32", "vocoder": "griffin_lim"}, "onnx"),
        ({"name": "torch"}, "torch"),
        ({"device": "cuda"}, "torch"),
        ({"precision": "bf16_amp"}, "torch"),
        ({"vocoder": "hifigan/"}, "torch"),
        ({"kernels": "native"}, "torch"),
    ],
)
def test_onnx_runtime_speaks_unless_something_needs_torch(settings, expected, monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: False)
    defaults = dict.fromkeys(["name", "device", "precision", "vocoder"], "auto")
    assert choose_backend(**defaults | settings) == expected
    if expected == "torch" and "name" not in settings:
        with pytest.raises(ConfigError, match=f"{next(iter(settings))}=.* needs backend=torch"):
            choose_backend(**defaults | settings | {"name": "onnx"})


def test_a_gpu_is_used_unless_the_cpu_or_onnx_is_asked_for(monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: True)
    asked = [("auto", "auto"), ("auto", "cpu"), ("onnx", "auto")]
    assert [choose_backend(*each, "auto", "auto") for each in asked] == ["torch", "onnx", "onnx"]


@pytest.mark.parametrize("name", ["run", "mel_run", "starter"])
def test_the_backends_agree(name, request):
    """For the starter, this also fails if the graphs that it carries are out of date."""
    path = name if name == "starter" else request.getfixturevalue(name)
    options = {"pace": 0.9, "pitch": 1, "pitch_range": 1.2, "energy": -9, "seed": 3}
    ours, torchs = (Voice.load(path, device="cpu", backend=each) for each in ("onnx", "torch"))
    found, expected = ours.speak(LONG, **options), torchs.speak(LONG, **options)
    assert found.seconds > 8 and found.phones == expected.phones
    assert np.abs(found.mel - expected.mel).mean() < 2e-3
    for a, b in zip(*(each.plan(LONG, **options).phones for each in (ours, torchs)), strict=True):
        assert (a.pitch or 0) == pytest.approx(b.pitch or 0, rel=1e-4)


def test_blocks_join_into_what_one_block_gives(monkeypatch):
    voice = Voice.load(device="cpu")
    monkeypatch.setattr(onnx, "_BLOCK_FRAMES", 10_000)
    whole = voice.speak(LONG)
    monkeypatch.setattr(onnx, "_BLOCK_FRAMES", 7)
    monkeypatch.setattr(onnx, "_FIRST_BLOCK_FRAMES", 1)
    in_blocks = voice.speak(LONG)
    np.testing.assert_allclose(in_blocks.audio, whole.audio, atol=2e-3)
    assert np.abs(in_blocks.mel - whole.mel).mean() < 1e-3
