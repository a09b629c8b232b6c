"""Named arrays on disk: a file for each, with the clips end to end."""

import json
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from fastspeech.common.arrays import Array, Axis

_CHECKSUMS = "checksums.json"
_BLOCK = 1 << 22  # bytes


@dataclass(frozen=True)
class ArrayLayout:
    """The axis, type and row shape of one stored array."""

    axis: Axis
    dtype: np.dtype
    shape: tuple[int, ...]  # of one row

    def path(self, folder: Path, name: str) -> Path:
        suffix = f"f{8 * self.dtype.itemsize}" if self.dtype.kind == "f" else "bin"
        return folder / f"{name}.{suffix}"

    def to_json(self) -> dict[str, Any]:
        dtype = np.lib.format.dtype_to_descr(self.dtype)
        return {"axis": self.axis, "dtype": dtype, "shape": self.shape}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        dtype = np.lib.format.descr_to_dtype(plain["dtype"])
        return cls(plain["axis"], dtype, tuple(plain["shape"]))

    def mapped(self, folder: Path, name: str, rows: int) -> np.ndarray:
        """Return the array `name` in `folder` as a read-only memory map."""
        mapped = np.memmap(self.path(folder, name), self.dtype, "r", shape=(rows, *self.shape))
        return np.asarray(mapped)  # slicing a plain array is several times faster


class ArrayWriter(ExitStack):
    """A writer that appends clips' arrays to their files, and closes them on exit.

    Each array keeps the type and the shape of row that its first clip has.
    """

    def __init__(self, folder: Path, layouts: dict[str, ArrayLayout]) -> None:
        """Write to `folder`, and add the layout of each new array to `layouts`."""
        super().__init__()
        self._folder, self._layouts = folder, layouts
        self._files: dict[str, IO[bytes]] = {}

    def append(self, name: str, array: Array[np.ndarray]) -> None:
        layout = ArrayLayout(array.axis, array.values.dtype, array.values.shape[1:])
        if self._layouts.setdefault(name, layout) != layout:
            raise ValueError(f"{name} was {self._layouts[name]}, and is now {layout}.")
        if name not in self._files:
            self._files[name] = self.enter_context(layout.path(self._folder, name).open("wb"))
        self._files[name].write(array.values.tobytes())


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            total = zlib.crc32(block, total)
    return total


def seal(folder: Path) -> None:
    """Record a checksum of every file in `folder`."""
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    (folder / _CHECKSUMS).write_text(json.dumps(checksums), encoding="utf-8")


def check_seal(folder: Path) -> None:
    """Raise `ValueError` or `FileNotFoundError` unless every file is as `seal` found it."""
    checksums = json.loads((folder / _CHECKSUMS).read_bytes())
    if not checksums or not isinstance(checksums, dict):
        raise ValueError(f"{_CHECKSUMS} has changed")
    for name, checksum in checksums.items():
        if _checksum(folder / name) != checksum:
            raise ValueError(f"{name} has changed")
