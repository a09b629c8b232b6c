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

_PREFIX, _SUFFIX = ".fastspeech-", ".partial"  # of a scratch folder's name
_NO_LOCK = (OSError, NotImplementedError)  # another process has it, or the file system has none


def as_path(path: str | os.PathLike[str]) -> Path:
    """Return a user's path with `~` expanded. A name such as `~draft.wav` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def bundled(name: str) -> Path:
    """Return the path of `conf`, `csrc` or a part of `data`, in an installation or a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_bundled" / name
    return installed if installed.exists() else package.parent / name


def nearest_existing(path: Path) -> Path:
    """Return `path` resolved, or else its nearest ancestor that exists."""
    path = path.resolve()
    return next(each for each in (path, *path.parents) if each.exists())


def is_writable(folder: Path) -> bool:
    """Return whether files can be made in `folder`, which is created if it is missing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False


def home() -> Path:
    """Return the user's home folder, or a path that cannot be written to if there is none."""
    try:
        return Path.home()
    except RuntimeError:  # a user id with no account has no home
        return Path(os.devnull)


def user_cache() -> Path:
    """Return the folder in which all of this user's programs keep their caches."""
    return Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache")


@cache
def cache_root() -> Path:
    """Return our cache folder, or a private temporary one where that is read-only."""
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
    folder = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent))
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
    """Write a file atomically: yield a temporary path, which replaces `path` once flushed."""
    # In a folder of its own, which also catches the temporary files that a library makes beside it.
    with scratch(path.parent) as folder:
        yield (partial := folder / path.name)
        _flush(partial)
        partial.replace(path)
        _flush(path.parent)


def _lock(partial_folder: Path) -> "BaseFileLock":
    from filelock import FileLock  # it is slow to import

    return FileLock(partial_folder / f"{_PREFIX}lock", timeout=0)


def remove_abandoned_files(folder: Path) -> None:
    """Remove the scratch folders of killed processes. Others may be writing in `folder`."""
    for partial in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(*_NO_LOCK):
            if any(partial.glob(f"{_PREFIX}lock")):
                with _lock(partial):
                    shutil.rmtree(partial)


def remove_partial_files(folder: Path) -> None:
    """Remove every scratch folder, locked or not. Nobody else may be writing in `folder`."""
    for partial in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        shutil.rmtree(partial, ignore_errors=True)


def _flush(path: Path) -> None:
    """Flush a file or a folder to the disk."""
    # Windows flushes only a file that is open for writing, and not every system flushes a folder.
    folder = path.is_dir()
    with suppress(OSError) if folder else nullcontext():
        descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
