"""The Dockerfile's steps, with no Docker engine: its script, in an environment with only torch."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import requests
import soundfile
import torch
from packaging.requirements import Requirement

from fastspeech.audio import read_recording

from .helpers import ROOT, read_config, read_metadata, serving

pytestmark = pytest.mark.slow

HAS_NVCC = bool(shutil.which("nvcc"))


def with_dependencies(*names):
    """Return these installed distributions, and all that they depend on."""
    found, wanted = {}, list(names)
    while wanted:
        package = metadata.distribution(wanted.pop())
        if found.setdefault(package.name, package) is package:
            needs = map(Requirement, package.requires or [])
            wanted += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    return found.values()


def environment_with(folder, *names):
    """Make an environment that links to just these installed packages. Return its bin folder."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for package in with_dependencies(*names):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    return folder / "bin"


def build_context(folder):
    """Copy the files that .dockerignore lets in, and return the folder."""
    folder.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy = shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy
            copy(ROOT / line[1:], folder / line[1:])
    return folder


def run(command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def join_clips(corpus, path):
    """Write the clips as one long recording, with its script beside it."""
    rows = read_metadata(corpus)
    clips = [read_recording(corpus / "wavs" / f"{row[0]}.ogg", 16_000).samples for row in rows]
    soundfile.write(path, np.concatenate([np.pad(clip, 4000) for clip in clips]), 16_000)
    path.with_suffix(".txt").write_text(" ".join(row[1] for row in rows))


def check_serving(**options):
    """Check that the server speaks with the starter voice, which must come with the package."""
    with serving("fastspeech", **options) as (server, url):
        speech = requests.post(f"{url}/v1/audio/speech", json={"input": "Hello."}, timeout=60)
        assert speech.headers["Content-Type"] == "audio/mpeg" and len(speech.content) > 2000
        assert "<textarea" in requests.get(url, timeout=60).text
        assert requests.get(f"{url}/studio.js", timeout=60).ok
    assert server.returncode == 0


def test_the_dockerfile_passes_hadolint():
    hadolint = shutil.which("hadolint", path=sysconfig.get_path("scripts"))
    assert run([hadolint, ROOT / "Dockerfile"]) == ""


def test_the_install_keeps_torch_and_its_commands_need_no_compiler_or_home(tmp_path, corpus):
    programs = environment_with(tmp_path / "env", "torch", "pip", "onnx", "onnxruntime")
    source = build_context(tmp_path / "source")
    path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    path["PIP_COMPILE"] = "0"  # most modules are never imported
    run(["bash", source / "docker/install.sh", f"cuda={HAS_NVCC}"], env=os.environ | path)
    shutil.rmtree(source)
    [installed] = (tmp_path / "env").glob("lib/*/site-packages/torch")
    assert installed.resolve() == Path(torch.__file__).parent.resolve()
    built = {path.name.partition("-")[0] for path in (tmp_path / "env").glob("share/**/*.so")}
    assert "baseline" in built and ("cuda" in built) == HAS_NVCC

    # Root may write anywhere, so the read-only home is one that cannot be made.
    bare = {"cwd": tmp_path, "env": {"PATH": str(programs), "HOME": f"{os.devnull}/home"}}
    report = run(["fastspeech", "doctor"], **bare)
    assert "No C++ compiler" in report and "(prebuilt)" in report
    keys = [f"data.path={corpus}", "experiment=smoke", "precision=fp16_master", "run_dir=run"]
    said = run(["fastspeech", "train", *keys], **bare)
    assert "Building" not in said and "Matplotlib" not in said
    assert read_config(tmp_path / "run")["kernels"] == "native"
    run(["fastspeech", "infer", "ckpt=run"], **bare)
    assert (tmp_path / "speech.wav").stat().st_size > 10_000
    join_clips(corpus, tmp_path / "long.wav")
    run(["fastspeech", "split", "data.path=long.wav", "out=clips"], **bare)
    assert len((tmp_path / "clips/segments.jsonl").read_text().splitlines()) >= 5
    run(["fastspeech", "export", "ckpt=run", "out=voice.onnx"], **bare)
    assert (tmp_path / "voice.onnx").stat().st_size > 100_000
    check_serving(**bare)


def test_gpu_check_needs_no_audio_library_espeak_or_hydra(tmp_path):
    needs = (
        "filelock numpy pillow pytest pyyaml safetensors tensorboard tqdm"
        " joblib psutil"  # only on a CPU
    )
    python = environment_with(tmp_path / "env", "torch", *needs.split()) / "python"
    only = "ONLY=doctor small commands kernels"
    bare = {"cwd": ROOT, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    table = run(["make", "gpu-check", f"PYTHON={python}", "DEVICE=cpu", only], **bare)
    for check in (
        "doctor",
        "small in bf16_master",
        "small in fp16_master",
        "the layers, on the CPU",
    ):
        assert f"| {check} | ok |" in table
    assert "| train.py and infer.py with base | skipped |" in table and "Times as fast" in table
    collect = [python, "-m", "pytest", "tests/ops", "-m", "gpu", "--collect-only", "-q"]
    assert "test_gpu.py" in run(collect, **bare)
    assert "--device" in run([python, "-m", "benchmarks.speed.train_step", "--help"], **bare)


def test_a_check_that_hangs_leaves_time_for_the_next(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    from tools.gpu_check import plan, runner

    codes = {"hangs": "import time; time.sleep(999)", "fine": "print('done')"}
    checks = {name: plan.Check(name, ("-c", code)) for name, code in codes.items()}
    monkeypatch.setitem(runner._DEADLINES, "cpu", (0, runner._RESERVED_SECONDS + 2, 0))
    monkeypatch.setattr(plan.CheckPlan, "untimed", lambda _: checks.items())
    monkeypatch.setattr(plan.CheckPlan, "timed", lambda _: ())
    rows = runner.run_checks(torch.device("cpu"), checks, tmp_path)
    assert [row.detail for (row,) in rows] == ["It ran out of time.", "done"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_gpu_check_fails_with_no_gpu():
    make = ["make", "gpu-check", f"PYTHON={sys.executable}"]
    result = subprocess.run(make, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode and "sees no GPU" in result.stderr
