"""Finding the C++ and CUDA compilers, and running them on `csrc/`."""

import logging
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fastspeech.common import files
from fastspeech.errors import KernelError

log = logging.getLogger(__name__)

# Without -fno-trapping-math, GCC will not vectorise a choice between two floats.
CXX_FLAGS = ("-std=c++17", "-O3", "-fno-trapping-math", "-fPIC", "-fvisibility=hidden")
_AVX2 = ("-mavx2", "-mfma", "-mf16c")
_AVX512 = (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl")
VECTOR_FLAGS = {
    "baseline": (),
    "avx2": _AVX2,
    "avx512": _AVX512,
    "avx512bf16": (*_AVX512, "-mavx512bf16"),
}
# The CUDA runtime is linked statically, so the library needs only the driver and fits any PyTorch.
NVCC_FLAGS = ("-std=c++17", "-O3", "-shared", "-Xcompiler=-fPIC,-fvisibility=hidden")
ARCHITECTURES = (70, 75, 80, 86, 89, 90, 100, 110, 120)

_CXX_REMEDY = "Install g++ or clang++ with C++17, or name one in CXX."
_NVCC_REMEDY = (
    "Install the CUDA toolkit (12 or later, and no newer than the driver) and a g++ that it "
    "supports, or name its folder in CUDA_HOME."
)
_ERROR_LINES = 20
_OPENMP_ERROR = re.compile(r"openmp|\b(lib|l)?[gi]?omp5?\b", re.IGNORECASE)


def find_cxx() -> list[str]:
    chosen = os.environ.get("CXX")
    for command in [shlex.split(chosen)] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if command and shutil.which(command[0]):
            return command
    raise KernelError(f"No C++ compiler was found to build the native kernels. {_CXX_REMEDY}")


def find_nvcc() -> list[str]:
    home = os.environ.get("CUDA_HOME")
    for name in [f"{home}/bin/nvcc"] if home else ["nvcc", "/usr/local/cuda/bin/nvcc"]:
        if path := shutil.which(name):
            return [path]
    where = f" in {home}/bin" if home else ""
    raise KernelError(f"No nvcc was found{where} to build the CUDA kernels. {_NVCC_REMEDY}")


def _run(command: Sequence[str], remedy: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    output = result.stderr + result.stdout
    if result.returncode:
        lines = output.splitlines()
        first = next((index for index, line in enumerate(lines) if "error" in line), 0)
        shown = "\n".join(f"  {line}" for line in lines[max(0, first - 2) :][:_ERROR_LINES])
        raise KernelError(f"The kernels did not compile. {command[0]} says:\n{shown}\n{remedy}")
    return output


def version(compiler: Sequence[str]) -> str:
    """Return the line of a compiler's `--version` that names its release."""
    result = subprocess.run([*compiler, "--version"], capture_output=True, text=True)
    lines = result.stdout.splitlines() or ["unknown version"]
    return next((line for line in lines if ", release " in line), lines[0])


def _sources(pattern: str) -> list[str]:
    return [str(path) for path in sorted(files.bundled("csrc").glob(pattern))]


def _translation_units() -> list[list[str]]:
    """Group the CPU sources into a unit for each core, since headers take a third of the time."""
    sources = sorted(_sources("cpu/*.cpp"), key=os.path.getsize, reverse=True)
    units: list[list[str]] = [[] for _ in sources[: os.cpu_count() or 1]]
    for source in sources:
        min(units, key=lambda unit: sum(map(os.path.getsize, unit))).append(source)
    return units


def _compile_and_link(command: Sequence[str], target: Path) -> None:
    units = _translation_units()
    with TemporaryDirectory() as folder, ThreadPoolExecutor(len(units)) as pool:
        objects, commands = [f"{folder}/{number}.o" for number in range(len(units))], []
        for (*others, last), made in zip(units, objects, strict=True):
            included = [word for source in others for word in ("-include", source)]
            commands.append([*command, *included, "-c", last, "-o", made])
        list(pool.map(partial(_run, remedy=_CXX_REMEDY), commands))
        _run([*command, "-shared", *objects, "-o", str(target)], _CXX_REMEDY)


def compile_cpu(target: Path, level: str) -> None:
    """Compile the CPU library for one of `VECTOR_FLAGS`, with OpenMP if the compiler has it."""
    command = [*find_cxx(), *CXX_FLAGS, *VECTOR_FLAGS[level]]
    log.info(f"Building the CPU kernels for {level} instructions, once.")
    try:
        _compile_and_link([*command, "-fopenmp"], target)
    except KernelError as error:
        if not _OPENMP_ERROR.search(str(error)):
            raise  # an interrupted compiler must not cost the threads
        _compile_and_link([*command, "-fopenmp-simd"], target)  # which needs no library
        log.warning(f"{command[0]} has no OpenMP, so the native kernels will use one thread.")


def choose_architectures(architecture: int | None) -> list[int]:
    """Return the CUDA architectures to build for, as 90 for compute capability 9.0.

    That is the newest which the given GPU can run or, for `None`, all of ours that nvcc knows.
    """
    listed = _run([*find_nvcc(), "--list-gpu-arch"], _NVCC_REMEDY)
    known = sorted(int(number) for number in re.findall(r"compute_(\d+)\b", listed))
    if architecture is None:
        return [number for number in ARCHITECTURES if number in known]
    if older := [number for number in known if number <= architecture]:
        return older[-1:]  # a GPU newer than nvcc runs the PTX
    raise KernelError(
        f"This nvcc no longer builds for compute capability {architecture / 10}. "
        "Name a CUDA 12 toolkit in CUDA_HOME."
    )


def compile_cuda(target: Path, architecture: int | None, extra_flags: Sequence[str] = ()) -> str:
    """Compile the CUDA library, with PTX for the newest architecture. Return what nvcc printed."""
    numbers = choose_architectures(architecture)
    codes = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    codes.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")
    log.info(f"Building the CUDA kernels for {', '.join(f'sm_{n}' for n in numbers)}, once.")
    flags = [*NVCC_FLAGS, *codes, "--threads=0", *extra_flags]
    return _run([*find_nvcc(), *flags, *_sources("cuda/*.cu"), "-o", str(target)], _NVCC_REMEDY)
