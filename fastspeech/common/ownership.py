"""Whether a command may replace a file: only if fastspeech wrote it, and it is unchanged.

One record, in the user's data folder, holds the digest of every output. A stranger's file is not in
it, and neither is one that the user has edited.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fastspeech.common import files, user_data
from fastspeech.common.digests import file_digest
from fastspeech.common.listing import first_few
from fastspeech.errors import ConfigError

_DIGITS = 16


def digest(path: Path, size: int | None = None) -> str:
    """Return the short digest by which the record knows a file, or its first `size` bytes."""
    return file_digest(path, size)[:_DIGITS]


def record(path: Path) -> None:
    """Note that fastspeech wrote this file, wherever it is moved to."""
    if not _is_recorded(written := digest(path)):
        with _ledger(written).open("a", encoding="ascii") as file:
            file.write(f"{written}\n")


def is_ours(path: Path) -> bool:
    """Return whether this is a file just as fastspeech wrote it."""
    return path.is_file() and _is_recorded(digest(path))


def may_replace(path: Path) -> bool:
    """Return whether nothing of the user's would be lost. An empty file has nothing to lose."""
    is_empty = path.is_file() and not path.stat().st_size
    return not os.path.lexists(path) or is_empty or is_ours(path)


def require_replaceable(
    paths: Iterable[Path],
    remedy: str = "Move what you want to keep, or set out to a new place.",
    inputs: Sequence[Path] = (),
    overwrite: bool = False,
) -> None:
    """Raise `ConfigError` unless all may be replaced. No input or folder ever may."""
    there = [path for path in paths if os.path.lexists(path)]
    if read := [path for path in there if path.exists() and any(map(path.samefile, inputs))]:
        raise ConfigError(f"This would replace {read[0]}, which is an input. Choose another out.")
    if taken := [p for p in there if (p.is_dir() if overwrite else not may_replace(p))]:
        raise ConfigError(
            f"This would replace {first_few(taken, 5)}, which fastspeech has no record of writing, "
            f"or which you have changed. {remedy}"
        )


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a path to write an output to. Once whole, it is recorded and takes `path`'s place."""
    with files.replacing(path) as partial:
        yield partial
        record(partial)


def _is_recorded(written: str) -> bool:
    ledger = _ledger(written)
    return ledger.exists() and written.encode() in ledger.read_bytes()


def _ledger(written: str) -> Path:
    return user_data.folder(user_data.WRITTEN) / written[:2]
