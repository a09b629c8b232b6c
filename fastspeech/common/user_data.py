"""The folder for what cannot be made again: users' corrections, and the record of written files."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from fastspeech.common import files

log = logging.getLogger(__name__)

_FOLDERS = SPLITS, TRANSCRIPTS, WRITTEN = "splits", "transcripts", "written"


def folder(name: str) -> Path:
    """Return the data folder `SPLITS`, `TRANSCRIPTS` or `WRITTEN`, which is made if missing."""
    (path := root() / name).mkdir(parents=True, exist_ok=True)
    return path


@cache
def root() -> Path:
    """Return the user's data folder, or one within the cache where that is read-only."""
    default = Path(os.environ.get("XDG_DATA_HOME") or files.home() / ".local/share") / "fastspeech"
    chosen = files.as_path(os.environ.get("FASTSPEECH_DATA") or default)
    if not files.is_writable(chosen):
        unwritable, chosen = chosen, files.cache_root() / "data"
        log.warning(
            f"{unwritable} is not writable, so corrections and the record of written files are "
            f"kept in {chosen}. Set FASTSPEECH_DATA to keep them apart from the cache."
        )
    _move(files.cache_root(), chosen)
    return chosen


def move_out_of(cache_folder: Path) -> None:
    """Move the user data that an earlier release kept in this cache to the data folder."""
    if any(any(_entries(cache_folder / name)) for name in _FOLDERS):
        _move(cache_folder, root())


def _entries(old: Path) -> Iterator[Path]:
    return (path for path in old.glob("[!.]*") if path.suffix != ".lock")


def _move(cache_folder: Path, data: Path) -> None:
    if cache_folder.resolve() == data.resolve():
        return
    for name in _FOLDERS:
        if not (entries := list(_entries(cache_folder / name))):
            continue
        from filelock import FileLock  # it is slow to import

        (data / name).mkdir(parents=True, exist_ok=True)
        with FileLock(data / ".lock"):
            moved = [_move_one(old, data / name / old.name) for old in entries if old.exists()]
        if any(moved) and name != WRITTEN:
            log.info(f"Moved {cache_folder / name} to {data / name}, with any corrections.")


def _move_one(old: Path, new: Path) -> bool:
    """Move a file or folder unless `new` exists, and return whether it moved. Records merge."""
    if old.parent.name == WRITTEN:
        known = set(new.read_bytes().split()) if new.exists() else set()
        with new.open("ab") as record:
            record.writelines(line + b"\n" for line in set(old.read_bytes().split()) - known)
    elif new.exists():
        return False
    else:
        with files.scratch(new.parent) as partial:  # they may be on different file systems
            (shutil.copytree if old.is_dir() else shutil.copy2)(old, partial / new.name)
            (partial / new.name).rename(new)
    with suppress(OSError):  # a read-only cache keeps its copy
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    return True
