"""The CUDA library and the Python that calls it, as far as they go with no GPU."""

import ctypes
import re
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

from fastspeech.errors import KernelError
from fastspeech.ops.native import compilers, library
from fastspeech.ops.native.build import Build

pytestmark = pytest.mark.slow

GPU = torch.device("cuda", 1)


@pytest.fixture(scope="module")
def nvcc():
    try:
        return compilers.find_nvcc()
    except KernelError:
        pytest.skip("needs nvcc")


@pytest.fixture(scope="module")
def built(nvcc, tmp_path_factory):
    """Build the library for every architecture, and return its path and ptxas's report."""
    target = tmp_path_factory.mktemp("cuda") / "kernels.so"
    strict = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", "-Xptxas=-v"]
    return target, compilers.compile_cuda(target, None, strict)


@pytest.fixture
def streams(monkeypatch):
    """Pretend to have GPUs, and return the stack of devices that are made current."""
    guarded = []

    @contextmanager
    def guard(device):
        guarded.append(device)
        yield
        guarded.pop()

    monkeypatch.setattr(torch.cuda, "device", guard)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda d: SimpleNamespace(cuda_stream=d.index << 40)
    )
    return guarded


def test_every_kernel_compiles_for_every_architecture_with_no_warning_or_spill(built):
    output = built[1]
    compiled = re.findall(r"Compiling entry function '(\w+)' for 'sm_(\d+)'", output)
    kernels, architectures = ({row[column] for row in compiled} for column in (0, 1))
    assert architectures == set(map(str, compilers.choose_architectures(None))) >= {"75", "90"}
    assert len(kernels) == 40 and len(compiled) == 40 * len(architectures)
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", output)
    assert frames == [("0", "0")] * len(compiled)
    assert "warning" not in output.lower()


def test_the_library_needs_no_cuda_runtime_and_exports_only_its_interface(built):
    assert "cudart" not in subprocess.check_output(["ldd", built[0]], text=True)
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", built[0]], text=True)
    names = {"dropout", "gate", "gru_forward", "gru_backward", "error_text", "spread", "gather"}
    names |= {"add_norm", "add_norm_backward", "bias_relu", "bias_relu_backward"}
    assert {line.split()[-1] for line in symbols.splitlines()} == {f"fs_{name}" for name in names}


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU to fail on")
def test_a_failed_launch_gives_cudas_own_words(built, streams, monkeypatch):
    monkeypatch.setattr(library, "load", lambda _: ctypes.CDLL(str(built[0])))
    x = torch.zeros(8)
    with pytest.raises(KernelError, match=r"not launch on cuda:0: .*(driver|device).*CUDA_HOME"):
        library.run(torch.device("cuda:0"), "gate", [0, 0, x, x, x, None, 8])


def test_a_launch_is_guarded_and_gets_the_current_stream(streams, monkeypatch):
    seen = []
    fake = SimpleNamespace(fs_gate=lambda *values: seen.append((*streams, values[-1].value)) or 0)
    monkeypatch.setattr(library, "load", lambda _: fake)
    library.run(GPU, "gate", [0])
    assert seen == [(GPU, 1 << 40)] and not streams


def test_a_gpu_gets_the_newest_architecture_that_it_can_run(nvcc):
    assert compilers.choose_architectures(86) == [86]
    assert compilers.choose_architectures(990)[0] >= 90
    with pytest.raises(KernelError, match=r"capability 3\.0.*CUDA 12"):
        compilers.choose_architectures(30)


def test_no_nvcc_names_the_remedy(monkeypatch, tmp_path, hardware):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(KernelError, match=r"No nvcc .*CUDA_HOME"):
        Build.of(hardware("9.0")).path()


def test_a_failed_build_shows_nvccs_own_error(nvcc, edit_source, hardware):
    edit_source("cuda/dropout.cu", "if (left <= 0)", "if (planted_fault <= 0)")
    with pytest.raises(KernelError, match=r"(?s)dropout\.cu.*planted_fault.*CUDA_HOME"):
        Build.of(hardware("9.0")).path()
