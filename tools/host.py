"""Commands and system set-up that the image, Slurm and Arm checks share."""

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
_CLONE_NEWUTS, _CLONE_NEWNET = 0x04000000, 0x40000000


def run(*command: object, **options: Any) -> str:
    """Run a command and return all that it printed. If it fails, show that and exit."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nThis exited with {done.returncode}: {' '.join(words)}")
    return done.stdout


def require(condition: object, claim: str, evidence: str = "") -> None:
    """Report a claim as checked, or exit with the evidence against it."""
    if not condition:
        sys.exit(f"{evidence}\nFAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def install_programs(packages: Mapping[str, str]) -> None:
    """Install the Debian package of each program that is missing."""
    if sys.platform != "linux" or os.geteuid():
        sys.exit("This check makes namespaces and installs packages. Run it as root, on Debian.")
    if missing := sorted({name for program, name in packages.items() if not shutil.which(program)}):
        print(f"Installing {', '.join(missing)}.", flush=True)
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", env=quiet)
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=quiet)


def leave_the_network() -> None:
    """Give this process and its children a loopback of their own, and no other interface."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET | _CLONE_NEWUTS):
        sys.exit(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}.")
    run("ip", "link", "set", "lo", "up")


def copy_demo_corpus(folder: Path, clips: int) -> None:
    """Copy the demo corpus's first clips to a new folder."""
    demo = ROOT / "data/demo"
    rows = (demo / "metadata.csv").read_text(encoding="utf-8").splitlines(keepends=True)[:clips]
    (folder / "wavs").mkdir(parents=True)
    (folder / "metadata.csv").write_text("".join(rows), encoding="utf-8")
    for row in rows:
        shutil.copy(demo / "wavs" / f"{row.partition('|')[0]}.ogg", folder / "wavs")
