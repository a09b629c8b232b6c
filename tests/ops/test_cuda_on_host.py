"""The .cu kernels themselves, compiled for the host and run under sanitizers: see host/.

CUDA's own half conversions and maths functions are not part of that, and a race between two blocks
would not be caught.
"""

import ctypes
import os
import platform
import shutil
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import torch

from fastspeech.common import files
from fastspeech.ops import FusedGRU, Packing, gru, native, reference
from fastspeech.ops.native import bias_relu, compilers, library, norm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's sanitizers"),
]

HOST = Path(__file__).with_name("host")
SANITIZERS = {"address": "address,undefined", "thread": "thread"}
KERNELS = ["dropout", "gate", "gru_forward", "gru_backward", "add_norm", "add_norm_backward"]
KERNELS += ["bias_relu", "bias_relu_backward", "spread", "gather"]
SEED = torch.tensor([2**62 + 12345])


class SanitizerError(Exception):
    pass


def words(*values):
    return b"".join(struct.pack("d" if isinstance(v, float) else "q", v) for v in values)


def run_in(process, report, device, name, arguments):
    """Stand in for `library.run`, by making the call in the driver's process."""
    spans = [(a.data_ptr(), a.nbytes) if torch.is_tensor(a) else None for a in arguments]
    buffers = list(dict.fromkeys(filter(None, spans)))
    request = words(KERNELS.index(name), len(buffers))
    for address, size in buffers:
        request += words(address % 16, size) + ctypes.string_at(address, size)
    request += words(len(arguments) + 1)
    for value, span in zip(arguments, spans, strict=True):
        request += (
            words(buffers.index(span), 0) if span else words(-1, 0 if value is None else value)
        )
    process.stdin.write(request + words(-1, 0))  # the last is the stream
    process.stdin.flush()
    if not (status := process.stdout.read(8)):
        process.wait()
        report.seek(0)
        raise SanitizerError(report.read())
    for address, size in buffers:
        ctypes.memmove(address, process.stdout.read(size), size)
    assert struct.unpack("q", status) == (0,)
    return 0


def compile_driver(csrc, sanitizer, target):
    flags = ["-std=c++20", "-O1", "-g1", "-pthread", "-fno-sanitize-recover=all"]
    sources = [f"-I{HOST}", f"-I{csrc}", HOST / "driver.cpp", "-o", target]
    sanitize = f"-fsanitize={SANITIZERS[sanitizer]}"
    subprocess.run([*compilers.find_cxx(), *flags, sanitize, *sources], check=True)
    return target


@contextmanager
def kernels_run_by(driver):
    # ThreadSanitizer's memory map does not fit every kernel's address randomisation.
    command = ["setarch", platform.machine(), "-R", driver]
    options = {"TSAN_OPTIONS": "halt_on_error=1", "ASAN_OPTIONS": "detect_leaks=0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile("w+") as report,
        subprocess.Popen(command, env=os.environ | options, stderr=report, **pipes) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(library, "run", partial(run_in, process, report))
        yield


@pytest.fixture(scope="module", params=SANITIZERS)
def driver(request, tmp_path_factory):
    target = tmp_path_factory.mktemp("host") / "driver"
    return compile_driver(files.bundled("csrc"), request.param, target)


@pytest.fixture
def on_host(driver):
    with kernels_run_by(driver):
        yield


def check_dropout(compare_results, dtype, size, shift):
    forms = [
        lambda k, x, y: k.dropout_((x + y)[shift:], 0.3, SEED),
        lambda k, x, y: k.relu_dropout(x[shift:], 0.3, SEED) + y[shift:],
        lambda k, x, y: k.dropout_add(x[:size], y[shift:], 0.3, SEED),
    ]
    inputs = [torch.randn(size + shift), torch.randn(size + shift)]
    for form in forms:
        calls = (partial(form, kernels) for kernels in (native, reference))
        compare_results(*calls, inputs, dtype, rtol=0, atol=0)


@pytest.mark.parametrize(("size", "shift"), [(0, 0), (7, 0), (2048, 0), (4099, 0), (2051, 1)])
def test_dropout(on_host, compare_results, dtype, size, shift):
    check_dropout(compare_results, dtype, size, shift)


@pytest.mark.parametrize(("size", "shift"), [(5, 0), (2059, 0), (2059, 3)])
def test_gates(on_host, dtype, size, shift):
    for name, formula in reference.GATES.items():
        inputs = [torch.rand(size + shift).to(dtype)[shift:] for _ in range(3)]
        inputs = inputs[: formula.__code__.co_argcount]
        expected = formula(*(x.double() for x in inputs))
        native.gate_(inputs[0], name, inputs)
        torch.testing.assert_close(inputs[0], expected.to(dtype))


@pytest.mark.parametrize(
    ("dtype", "hidden"),
    [(torch.float32, hidden) for hidden in (1, 7, 64, 65, 128, 131, 256, 257)]
    + [(torch.float64, 5), (torch.float64, 255), (torch.float16, 33), (torch.bfloat16, 70)],
)
def test_gru(on_host, gru_case, compare_results, dtype, hidden):
    compare_results(*gru_case(hidden, lengths=[3, 1]), dtype)


def test_several_grus_in_one_launch(on_host):
    layers = [FusedGRU(3, 5, bidirectional=True) for _ in range(3)]
    packing, x = Packing.of([3, 2]), torch.randn(7, 3, requires_grad=True)
    found = []
    for kernels in (native, reference):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(gru, "kernels_for", lambda _, kernels=kernels: kernels)
            states = gru.run_together(layers, x, packing)
        found.append([states, torch.autograd.grad(states.sin().sum(), x)])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    ("dtype", "rows", "width", "form"),
    [
        (torch.bfloat16, 5, 384, "within"),
        (torch.float16, 9, 27, "last"),
        (torch.float32, 3, 777, "first"),
        (torch.float64, 2, 2048, "within"),
    ],
)
@pytest.mark.parametrize("parts", [2, 100])
def test_add_norm(
    on_host,
    monkeypatch,
    norm_case,
    compare_results,
    compare_errors,
    dtype,
    rows,
    width,
    form,
    parts,
):
    monkeypatch.setattr(norm, "_CPU_PART_ROWS", -(-rows // parts))
    *calls, inputs = norm_case(rows, width, form)
    if dtype == torch.float64:
        compare_results(*calls, inputs, dtype)
    else:
        compare_errors(*calls, inputs, dtype, 2)


@pytest.mark.parametrize(
    ("dtype", "sizes", "activation"),
    [
        (torch.float64, (13, 264), (0.0, 0.3)),
        (torch.float32, (16, 24), (0.2, 0.0)),
        (torch.float32, (300, 261), (1.0, 0.0)),
    ],
)
def test_direct_conv(on_host, monkeypatch, conv_case, compare_results, dtype, sizes, activation):
    monkeypatch.setattr(bias_relu, "_CPU_PART_ROWS", 4)
    compare_results(*conv_case([5, 1, 2], *sizes, *activation), dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_bias_relu_zeroes_the_rows_outside_the_mask(on_host, monkeypatch, compare_results, dtype):
    monkeypatch.setattr(bias_relu, "_CPU_PART_ROWS", 4)
    mask = Packing.of([5, 1, 2]).mask
    inputs = [torch.randint(-8, 9, shape) / 4 for shape in [(11, 24), (24,)]]
    inputs[1] += 0.125  # so no sum is zero
    calls = [partial(k.masked_bias_relu, mask=mask, slope=0.25) for k in (native, reference)]
    compare_results(*calls, inputs, dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_convolutions_kernels_in_half_give_the_cpu_kernels_bits(driver, differentiate, dtype):
    mask, kernels = Packing.of([5, 1, 2]).mask, torch.ops.fastspeech

    def chain(x, bias):
        tripled = kernels.spread(x, mask, False)
        return kernels.gather(
            bias_relu.bias_relu(tripled, bias, 0.0, 0.3, SEED), bias[:8], mask, True
        )

    inputs = [torch.randint(-8, 9, shape) / 4 for shape in [(11, 8), (24,)]]
    expected = differentiate(chain, inputs, dtype)
    with kernels_run_by(driver):
        torch.testing.assert_close(differentiate(chain, inputs, dtype), expected, rtol=0, atol=0)


def test_the_gru_kernel_itself_refuses_a_clip_outside_the_rows(on_host, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # as on a GPU, Python does not look
    inputs = map(torch.zeros, [(8, 1, 6), (1, 6, 2), (1, 6), (1, 2, 2)])
    with pytest.raises(SanitizerError, match="Assertion"):
        torch.ops.fastspeech.gru(*inputs, *Packing.of([3, 5]).spans)


@pytest.fixture
def planted(tmp_path):
    def plant(sanitizer, name, old, new):
        csrc = shutil.copytree(files.bundled("csrc"), tmp_path / "csrc")
        source = (csrc / name).read_text()
        assert source.count(old) == 1
        (csrc / name).write_text(source.replace(old, new))
        return kernels_run_by(compile_driver(csrc, sanitizer, tmp_path / "driver"))

    return plant


def test_a_planted_overrun_is_caught(planted, compare_results):
    bug = "cuda/elementwise.cuh", "if (i < left) stored", "if (i <= left) stored"
    with planted("address", *bug), pytest.raises(SanitizerError, match="heap-buffer-overflow"):
        check_dropout(compare_results, torch.float32, 7, 0)


def test_a_removed_barrier_is_caught(planted, gru_case, differentiate):
    bug = "cuda/gru.cu", "__syncthreads();  // the partial gradients are complete", ""
    call, _, inputs = gru_case(7, lengths=[3, 1])
    with planted("thread", *bug), pytest.raises(SanitizerError, match="data race"):
        differentiate(call, inputs, torch.float32)
