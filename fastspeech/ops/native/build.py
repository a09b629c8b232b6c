"""The shared library of a device's kernels: built ahead of time, or cached on first use.

The kernels have a C interface and include no PyTorch header, so a library fits any PyTorch.
"""

import logging
import os
import platform
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock

from fastspeech.common import files
from fastspeech.common.digests import digest, file_digest
from fastspeech.errors import KernelError
from fastspeech.ops.native import compilers

log = logging.getLogger(__name__)


def prebuilt_folder() -> Path:
    """Return the folder for prebuilt libraries, which every user of this environment shares."""
    return Path(sysconfig.get_path("data")) / "share/fastspeech/kernels"


@dataclass(frozen=True)
class Build:
    """The library for one kind of processor, so that unlike machines can share a cache."""

    vector_level: str | None = None  # of a CPU; None for CUDA
    architecture: int | None = None  # of a GPU, as 90; None for all

    @classmethod
    def of(cls, device: torch.device) -> "Build":
        if device.type == "cuda":
            major, minor = torch.cuda.get_device_capability(device)
            return cls(architecture=10 * major + minor)
        level = torch.backends.cpu.get_cpu_capability().lower()
        if level == "avx512" and torch.cpu._is_avx512_bf16_supported():
            level = "avx512bf16"
        return cls(level if level in compilers.VECTOR_FLAGS else "baseline")

    @property
    def prebuilt(self) -> Path:
        """The prebuilt path, named by a digest of the sources so that no stale build is loaded."""
        root = files.bundled("csrc")
        paths = [p for p in sorted(root.rglob("*")) if p.suffix in (".h", ".cpp", ".cuh", ".cu")]
        flags = compilers.CXX_FLAGS, compilers.VECTOR_FLAGS, compilers.NVCC_FLAGS
        sources = [file_digest(path) for path in paths]
        key = digest([platform.system(), platform.machine(), flags, sources])[:12]
        return prebuilt_folder() / f"{self.vector_level or 'cuda'}-{key}.so"

    @property
    def cached(self) -> Path:
        """The path in the cache, which also depends on the GPU, the C library and the compiler."""
        tools = os.environ.get("CXX" if self.vector_level else "CUDA_HOME"), torch.version.cuda
        key = digest([self.architecture, platform.libc_ver(), tools])[:12]
        return files.cache_root() / "kernels" / f"{self.prebuilt.stem}-{key}.so"

    def find(self) -> Path | None:
        """Return the path of the library if it is already built."""
        if self.prebuilt.exists():  # before the cache is asked for, which may not be writable
            return self.prebuilt
        return self.cached if self.cached.exists() else None

    def path(self) -> Path:
        """Return the path of the library, after building it if need be."""
        if found := self.find():
            return found
        target = self.cached
        target.parent.mkdir(exist_ok=True)
        with FileLock(target.with_suffix(".lock")):  # many processes may start at once
            if not target.exists():
                self.compile(target)
        return target

    def compile(self, target: Path) -> None:
        with files.replacing(target) as partial:
            if self.vector_level:
                compilers.compile_cpu(partial, self.vector_level)
            else:
                compilers.compile_cuda(partial, self.architecture)


def prebuild(cuda: bool | None) -> list[Path]:
    """Build the library for every CPU of this family and, with `cuda`, for every GPU.

    For `cuda=None`, the GPUs are included if there is an nvcc. Returns the paths.
    """
    try:
        cuda = cuda is not False and bool(compilers.find_nvcc())
    except KernelError as error:
        if cuda:
            raise
        log.warning(f"{error}\nBuilding for the CPU alone.")
        cuda = False
    if not files.is_writable(prebuilt_folder()):
        raise KernelError(
            f"Cannot write to {prebuilt_folder()}. Run this as the owner of the Python environment."
        )
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    builds = [Build(level) for level in (compilers.VECTOR_FLAGS if x86 else ["baseline"])]
    if cuda:
        builds.append(Build())
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda build: build.compile(build.prebuilt), builds))
    return [build.prebuilt for build in builds]
