"""Machines unlike a developer's: a user with no home, and a system that is not Unix."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
import soundfile
from packaging.requirements import Requirement

from fastspeech.common import caches, files

from .helpers import python

NO_HOME = f"{os.devnull}/home"  # root may write anywhere, so it is one that cannot be made


@pytest.fixture
def environment(monkeypatch, tmp_path):
    own = {"FASTSPEECH_CACHE": str(tmp_path / "ours"), "HOME": NO_HOME}
    monkeypatch.setattr(os, "environ", own)
    monkeypatch.setattr(files, "cache_root", files.cache_root.__wrapped__)
    return own


@pytest.mark.slow
def test_each_library_is_given_a_cache_that_it_can_write(tmp_path):
    code = """
import json, os
from fastspeech.cli import main
main(["infer", "--cfg", "job"])
import numba
from huggingface_hub import constants
from torch._inductor.runtime.runtime_utils import cache_dir
places = [numba.config.CACHE_DIR, cache_dir()]
places += [constants.HF_HUB_CACHE, constants.HF_XET_CACHE, os.environ["TRITON_CACHE_DIR"]]
print(json.dumps(places))
"""
    result = python("-c", code, env={"HOME": NO_HOME, "FASTSPEECH_CACHE": str(tmp_path)})
    places = [Path(place) for place in json.loads(result.stdout.splitlines()[-1])]
    assert all(place.is_relative_to(tmp_path) and place.is_dir() for place in places)
    assert len(set(places)) == 5 and not result.stderr


def test_librosa_is_imported_from_a_read_only_install_with_no_home(tmp_path):
    code = """
import numba.core.caching as caching
def refuse(self): raise OSError("Read-only file system")
in_tree = getattr(caching, "InTreeCacheLocator", None) or caching._InTreeCacheLocator
in_tree.ensure_cache_path = refuse
from fastspeech.audio import MelSettings, mel_filterbank
assert mel_filterbank(MelSettings()).shape == (80, 513)
"""
    python("-c", code, env={"HOME": NO_HOME, "FASTSPEECH_CACHE": str(tmp_path)})


def test_a_writable_home_is_left_alone(environment, tmp_path):
    environment["HOME"] = str(tmp_path)
    caches.move_unwritable_caches()
    assert not environment.keys() & caches._default_folders() and not any(tmp_path.iterdir())


def test_only_the_caches_with_nowhere_to_go_are_moved(environment, tmp_path):
    environment |= {"XDG_CACHE_HOME": str(tmp_path), "CUDA_CACHE_PATH": "chosen"}
    caches.move_unwritable_caches()
    assert environment["TRITON_CACHE_DIR"].startswith(str(tmp_path / "ours"))
    assert environment["CUDA_CACHE_PATH"] == "chosen" and "HF_HUB_CACHE" not in environment


def test_models_in_a_read_only_home_are_still_found(environment, tmp_path, monkeypatch):
    model = tmp_path / "home/.cache/huggingface/hub/models--openai--whisper-base"
    model.mkdir(parents=True)
    environment["HOME"] = str(tmp_path / "home")
    monkeypatch.setattr(os, "access", lambda *_: False)
    for _ in range(2):  # as two commands would
        environment.pop("HF_HUB_CACHE", None)
        caches.move_unwritable_caches()
        assert Path(environment["HF_HUB_CACHE"], model.name).resolve() == model


# The libraries look at the real system as they are imported, so Unix's names go only after that.
_WITHOUT_UNIX = """
import enum, errno, fcntl, os, signal, sys
import filelock, hydra, torch, torch._dynamo

real_open, real_fsync = os.open, os.fsync

def open_no_folder(path, flags, *rest, **named):
    if os.path.isdir(path) and "fastspeech" in sys._getframe(1).f_globals["__name__"]:
        raise PermissionError(errno.EACCES, "Permission denied", path)
    return real_open(path, flags, *rest, **named)

def fsync_for_writers(descriptor):
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Bad file descriptor")
    real_fsync(descriptor)

os.open, os.fsync = open_no_folder, fsync_for_writers
everywhere = {"SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM"}
for name in {each.name for each in signal.Signals} - everywhere:
    delattr(signal, name)
signal.Signals = enum.IntEnum("Signals", {name: getattr(signal, name) for name in everywhere})
for name in ("fork", "getuid", "geteuid", "killpg", "sched_getaffinity", "symlink", "link"):
    vars(os).pop(name, None)
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))

from fastspeech.cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["onnx", "torch"])
def test_speaking_needs_nothing_that_only_unix_has(tmp_path, backend):
    no_compiler = os.environ | {"CXX": "none", "FASTSPEECH_CACHE": str(tmp_path)}
    keys = "infer", "text=Hello there.", f"out={tmp_path}/a.mp3", f"backend={backend}"
    result = python("-c", _WITHOUT_UNIX, *keys, env=no_compiler)
    assert soundfile.info(tmp_path / "a.mp3").duration > 0.5 and (tmp_path / "a.srt").exists()
    assert ("slower PyTorch references" in result.stderr) == (backend == "torch")


def test_the_speaking_install_has_versions_that_the_package_allows():
    root = Path(__file__).parent.parent
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    allowed = map(Requirement, project["dependencies"] + project["optional-dependencies"]["serve"])
    bounds = {each.name: each.specifier for each in allowed}
    pins = re.findall(r"(?m)^([\w-]+)==(\S+)$", (root / "requirements-speaking.txt").read_text())
    assert len(pins) > 10 and all(version in bounds[name] for name, version in pins)
