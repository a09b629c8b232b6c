"""Run the CPU kernels' tests for aarch64, under qemu: `make arm-check`.

They run twice, with Debian's Python and PyPI's torch for Arm. First the kernels are built by GCC,
as on a Grace node. Then they are built as on a Mac: by Clang, with libc++ and without OpenMP.
"""

import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from tools.host import ROOT, install_programs, require, run

_PROGRAMS = {
    "qemu-aarch64": "qemu-user",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "clang++": "clang",
    "mmdebstrap": "mmdebstrap",
}
_DEBIAN = "bookworm"
_PYTHON = "3.11"
_SYSTEM = "python3,libstdc++6,libgomp1,libc++-dev,libc++abi-dev"
_TORCH = "torch==2.9.1"  # later wheels for Arm bring gigabytes of CUDA with them
_LIBRARIES = "numpy filelock joblib pillow psutil pytest pyyaml safetensors tensorboard tqdm"
_KERNELS = "attention bias_relu direct_conv dropout fused_conv gates gru matmul norm winograd"
_LIKE_APPLES = """#!/bin/sh
for word; do
    [ "$word" != -fopenmp ] || {{ echo "clang: error: unsupported option '-fopenmp'"; exit 1; }}
done
exec clang++ --target=aarch64-linux-gnu -stdlib=libc++ -nostdinc++ -isystem {llvm}/include/c++/v1 \\
    -L{llvm}/lib -Qunused-arguments "$@"
"""


def _install_arm_python(system: Path) -> None:
    contents = "--variant=extract", "--architectures=arm64", f"--include={_SYSTEM}"
    run("mmdebstrap", *contents, _DEBIAN, system)
    wheels = [f"--platform=manylinux{name}_aarch64" for name in ("_2_28", "_2_27", "2014")]
    wheels += [f"--python-version={_PYTHON}", "--only-binary=:all:"]
    place = f"--target={system}/usr/lib/python3/dist-packages"
    install = sys.executable, "-m", "pip", "install", *wheels, place
    # pip would judge torch's own dependencies by this processor, and fetch CUDA for it.
    run(*install, "--no-deps", _TORCH)
    of_torch = "fsspec", "jinja2", "networkx", "sympy", "typing-extensions"
    pins = f"--constraint={ROOT}/constraints-libraries.txt"
    run(*install, pins, *of_torch, *_LIBRARIES.split())


def _test(system: Path, name: str, compiler: str, threaded: bool) -> None:
    print(f"Building with {name}, and testing.", flush=True)
    qemu = "qemu-aarch64", "-cpu", "neoverse-n1", "-L", system
    python = *qemu, system / f"usr/bin/python{_PYTHON}"
    cache = str(system.parent / name)
    variables = {"CXX": compiler, "FASTSPEECH_CACHE": cache, "FASTSPEECH_TEST_CACHE": cache}
    options = {"cwd": ROOT, "env": os.environ | variables | {"PYTHONPATH": str(ROOT)}}

    output = run(*python, "-m", "fastspeech", "doctor", **options)
    require("aarch64" in output, "the doctor finds that each kernel matches its reference", output)
    require(("has no OpenMP" in output) != threaded, "only a lack of OpenMP is announced", output)
    tests = [f"tests/ops/test_{kernel}.py" for kernel in _KERNELS.split()]
    output = run(*python, "-m", "pytest", *tests, "-q", "-p", "no:cacheprovider", **options)
    summary = output.splitlines()[-1]
    require(re.search(r"\d+ passed", summary), summary, output)


def main() -> None:
    install_programs(_PROGRAMS)
    with tempfile.TemporaryDirectory(prefix="arm-check-") as name:
        system, clang = Path(name, "system"), Path(name, "clang++")
        print("Installing Python and torch for aarch64.", flush=True)
        _install_arm_python(system)
        [llvm] = system.glob("usr/lib/llvm-*")
        clang.write_text(_LIKE_APPLES.format(llvm=shlex.quote(str(llvm))))
        clang.chmod(0o755)
        _test(system, "GCC", "aarch64-linux-gnu-g++", threaded=True)
        _test(system, "Clang", str(clang), threaded=False)
    print("arm-check passed.")


if __name__ == "__main__":
    main()
