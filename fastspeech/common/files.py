"""Where the package keeps its files, and how it replaces one safely."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)

_OURS, _PARTIAL = ".fastspeech-", ".partial"
_NO_LOCK = (OSError, NotImplementedError)  # another process has it, or the file system has none


def as_path(path: str | os.PathLike[str]) -> Path:
    """For a path that a user gives. `~` expands, and `~draft.wav` stays a file's name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def bundled(name: str) -> Path:
    """`conf`, `csrc` or a part of `data`: in an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_bundled" / name
    return installed if installed.exists() else package.parent / name


def nearest_existing(path: Path) -> Path:
    """Return `path` resolved, or else its nearest ancestor that exists."""
    path = path.resolve()
    return next(each for each in (path, *path.parents) if each.exists())


def is_writable(folder: Path) -> bool:
    """Whether files can be made in `folder`, which is created if it is missing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False


def home() -> Path:
    try:
        return Path.home()
    except RuntimeError:  # a user id with no account has no home
        return Path(os.devnull)


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache")


@cache
def cache_root() -> Path:
    """The user's cache folder, or a private temporary one where that is read-only."""
    chosen = os.environ.get("FASTSPEECH_CACHE")
    root = Path(chosen) if chosen else user_cache() / "fastspeech"
    if is_writable(root):
        return root
    # Compiled kernels are loaded from here, so it must not be a folder that others can fill.
    fallback = Path(tempfile.mkdtemp(prefix="fastspeech-"))
    atexit.register(shutil.rmtree, fallback, ignore_errors=True)
    log.warning(
        f"{root} is not writable, so this command caches in {fallback}. "
        "Set FASTSPEECH_CACHE to keep a cache between commands."
    )
    return fallback


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder in `parent`. If we are killed, `remove_abandoned_files` finds it."""
    folder = Path(tempfile.mkdtemp(_PARTIAL, _OURS, parent))
    lock = _lock(folder)
    try:
        with suppress(*_NO_LOCK):  # then nothing here is ever taken for abandoned
            lock.acquire()
        yield folder
    finally:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only when whole and flushed."""
    # In a folder of its own, which also catches the temporary files that a library makes beside it.
    with scratch(path.parent) as folder:
        yield (partial := folder / path.name)
        _flush(partial)
        partial.replace(path)
        _flush(path.parent)


def _lock(partial_folder: Path) -> "BaseFileLock":
    from filelock import FileLock  # it is slow to import

    return FileLock(partial_folder / f"{_OURS}lock", timeout=0)


def remove_abandoned_files(folder: Path) -> None:
    """What `replacing` left when it was killed. Others may be writing in `folder`."""
    for partial in folder.glob(f"{_OURS}*{_PARTIAL}"):
        with suppress(*_NO_LOCK):
            if any(partial.glob(f"{_OURS}lock")):
                with _lock(partial):
                    shutil.rmtree(partial)


def remove_partial_files(folder: Path) -> None:
    """What `replacing` left when it was killed. Nobody else may be writing in `folder`."""
    for partial in folder.glob(f"{_OURS}*{_PARTIAL}"):
        shutil.rmtree(partial, ignore_errors=True)


def _flush(path: Path) -> None:
    """Windows flushes only a file that is open for writing, and not every system a folder."""
    folder = path.is_dir()
    with suppress(OSError) if folder else nullcontext():
        descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
