"""A stand-in for NVIDIA's PyTorch image, which cannot always be pulled, and needs a GPU's driver.

It has what the Dockerfile relies on: Python 3.12 with torch and an older NumPy, a C++ compiler and
nvcc. As in NVIDIA's, pip is held to the versions that are installed. Its torch is a CPU build.
"""

import os
import re
import shutil
import ssl
from pathlib import Path

from tools.host import ROOT, run
from tools.image_check.buildah import Buildah

_PYTHON = ("python=3.12", "pytorch=*=cpu_generic*", "numpy=1.26", "pip")
_NVCC = "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*"
_VARIABLES = {
    "PATH": "/opt/python/bin:/usr/local/cuda/bin:/usr/bin:/bin",
    "CUDA_HOME": "/usr/local/cuda",
    "PIP_CONSTRAINT": "/etc/pip/constraint.txt",
    "PIP_CERT": "/etc/pip/trusted.pem",
}


def base_name() -> str:
    """Return the name that the Dockerfile gives its base by default."""
    text = (ROOT / "Dockerfile").read_text()
    [tag], [name] = (
        re.findall(r"(?m)^ARG NGC_TAG=(\S+)", text),
        re.findall(r"(?m)^FROM (\S+)", text),
    )
    return str(name.replace("${NGC_TAG}", tag))


def make(buildah: Buildah) -> None:
    """Store the stand-in under the base's own name."""
    container = buildah("from", "scratch")
    root = Path(buildah("mount", container))
    run("debootstrap", "--variant=minbase", "--include=g++,make", "bookworm", root)
    place = "--prefix", root / "opt/python", "--relocate-prefix", "/opt/python", "--always-copy"
    channel = "--override-channels", "--channel", "conda-forge"
    run("micromamba", "create", "--yes", "--no-pyc", *place, *channel, *_PYTHON)

    (root / "etc/pip").mkdir()
    # pip reaches its index as it does on this machine, which may be through a proxy.
    shutil.copy(
        os.getenv("PIP_CERT") or ssl.get_default_verify_paths().cafile, root / "etc/pip/trusted.pem"
    )
    (root / "etc/pip/constraint.txt").touch()
    buildah("config", *(f"--env={name}={value}" for name, value in _VARIABLES.items()), container)
    pip = "run", "--isolation=chroot", container, "--", "python", "-m", "pip"
    buildah(*pip, "install", "--no-cache-dir", "--target=/opt/nvidia", _NVCC)
    (root / "usr/local/cuda").symlink_to("/opt/nvidia/nvidia/cu13")
    (root / "opt/nvidia/nvidia/cu13/lib64").symlink_to("lib")
    pins = re.findall(r"(?m)^\S+==\S+$", buildah(*pip, "list", "--format=freeze"))
    (root / "etc/pip/constraint.txt").write_text("\n".join(pins))

    buildah("config", "--workingdir=/workspace", container)
    buildah("commit", "--rm", container, base_name())
