import ctypes
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from fastspeech import ops
from fastspeech.errors import KernelError
from fastspeech.ops import backend, reference, torch_fallback
from fastspeech.ops.native import build, compilers, library

CPU = torch.device("cpu")


def test_native_kernels_are_the_default_and_loading_them_draws_no_random_number(unloaded):
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert ops.active_kernels(CPU) == "native"
    assert torch.equal(torch.get_rng_state(), state)


def test_no_compiler_falls_back_with_one_notice_or_fails(unloaded, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    for _ in range(2):
        assert ops.ZMDropout(0.5)(torch.ones(100)).max() == 2
    assert caplog.text.count("No C++ compiler") == 1
    with ops.use_kernels("native"), pytest.raises(KernelError, match="kernels=reference"):
        ops.active_kernels(CPU)


def test_a_gpu_with_no_nvcc_gets_torchs_dropout_and_is_told_what_it_lacks(
    unloaded, hardware, monkeypatch, tmp_path, caplog
):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    gpu = hardware("9.0")
    monkeypatch.setattr(backend, "_load", library.load)
    x = SimpleNamespace(device=gpu, is_cpu=False)
    assert backend.kernels_for(x) is torch_fallback
    assert all(part in caplog.text for part in ("No nvcc", "cuDNN's GRU", "memory traffic"))
    with ops.use_kernels("reference"):
        assert backend.kernels_for(x) is reference


def test_a_failed_build_shows_the_compilers_error(edit_source):
    edit_source("common.h", "#pragma once", "#error planted fault")
    with ops.use_kernels("native"), pytest.raises(KernelError, match="planted fault"):
        ops.active_kernels(CPU)


@pytest.mark.parametrize(
    ("complaint", "retried"),
    [
        ("clang: error: unsupported option '-fopenmp'", True),
        ("fatal error: 'omp.h' file not found", True),
        ("ld: cannot find -lomp", True),
        ("cannot read spec file 'libgomp.spec'", True),
        ("Killed signal terminated program cc1plus; compilation terminated", False),
    ],
)
def test_only_a_lack_of_openmp_gives_kernels_with_one_thread(
    tmp_path, monkeypatch, caplog, complaint, retried
):
    script = tmp_path / "compiler.sh"
    script.write_text(f'case "$*" in *"-fopenmp "*) echo "{complaint}"; exit 1;; esac')
    monkeypatch.setenv("CXX", f"sh {script}")
    with nullcontext() if retried else pytest.raises(KernelError, match="Killed"):
        compilers.compile_cpu(tmp_path / "kernels.so", "baseline")
    assert ("will use one thread" in caplog.text) == retried


@pytest.mark.slow
def test_kernels_built_without_openmp_match_their_references(unloaded, monkeypatch, tmp_path):
    script = tmp_path / "compiler.sh"
    refusal = "echo unsupported option -fopenmp; exit 1"
    script.write_text(f'case "$*" in *"-fopenmp "*) {refusal};; esac; exec c++ "$@"')
    monkeypatch.setenv("CXX", f"sh {script}")
    with ops.use_kernels("native"):
        assert ops.active_kernels(CPU) == "native"
    assert b"GOMP_parallel" not in build.Build.of(CPU).cached.read_bytes()


@pytest.mark.parametrize(("mode", "builds"), [("auto", 1), ("reference", 0)])
def test_a_build_in_the_background_keeps_its_error_for_the_first_use(monkeypatch, mode, builds):
    builders = []

    def fail(_):
        builders.append(threading.current_thread())
        raise KernelError("planted fault")

    monkeypatch.setattr(build.Build, "path", fail)
    monkeypatch.setattr(threading, "excepthook", builders.append)
    with ops.use_kernels(mode):
        backend.build_in_background(CPU)
    for thread in threading.enumerate():
        if thread.name == "kernels":
            thread.join()
    assert len(builders) == builds and threading.current_thread() not in builders


@pytest.mark.slow
def test_a_wrong_kernel_is_caught_on_loading(edit_source, caplog):
    edit_source("cpu/winograd.cpp", "plane(at - 1, count - 1)", "plane(at - 1, count - 2)")
    assert ops.active_kernels(CPU) == "reference"
    assert "conv F(4,3) kernel differs from its reference" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("chosen", [build.Build("baseline"), build.Build.of(CPU)])
def test_every_half_is_widened_and_rounded_as_torch_does(unloaded, monkeypatch, chosen):
    monkeypatch.setattr(library, "load", lambda _: ctypes.CDLL(str(chosen.path())))
    assert ops.active_kernels(CPU) == "native"
    for dtype in (torch.float16, torch.bfloat16):
        x = torch.arange(-(2**15), 2**15).short().view(dtype)
        for scale in (1.0, 1.5, 0.3, 1e-3):
            result = torch.ops.fastspeech.scale_where_positive(x, torch.ones_like(x), scale)
            expected = (x.float() * scale).to(dtype)
            torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
