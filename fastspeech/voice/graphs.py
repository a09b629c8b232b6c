"""The ONNX graphs that a voice file may carry, with which it speaks without torch."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fastspeech.common.tensor_file import TensorFile

_DOCUMENT = "fastspeech.graphs"
_PREFIX = "graphs."
_MAX_BYTES = 64 * 2**20  # of one, unpacked


@dataclass(frozen=True)
class Graphs:
    """Compressed graphs by name. They hold no weights."""

    key: str  # a digest of the model's shape, and of the version of the code that they are from
    packed: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, key: str, graphs: Mapping[str, bytes]) -> "Graphs":
        return cls(key, {k: np.frombuffer(zlib.compress(v), np.uint8) for k, v in graphs.items()})

    def __getitem__(self, name: str) -> bytes:
        """Return a serialised graph. One that is missing, damaged or too large is empty."""
        unpacker = zlib.decompressobj()
        try:
            graph = unpacker.decompress(self.packed[name].tobytes(), _MAX_BYTES)
        except (KeyError, zlib.error):
            return b""
        return graph if unpacker.eof else b""

    def as_file(self) -> TensorFile:
        tensors = {_PREFIX + name: each for name, each in self.packed.items()}
        return TensorFile(tensors, {_DOCUMENT: {"version": 1, "key": self.key}})

    @classmethod
    def from_file(cls, file: TensorFile) -> "Graphs | None":
        if (about := file.documents.get(_DOCUMENT)) is None:
            return None
        return cls(
            str(about.get("key")), {k: np.asarray(v) for k, v in file.under(_PREFIX).items()}
        )

    @staticmethod
    def has_tensor(name: str) -> bool:
        return name.startswith(_PREFIX)
