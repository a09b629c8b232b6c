"""The container of voices and checkpoints: tensors and JSON in a safetensors file, and no code."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from fastspeech.common import files
from fastspeech.errors import DamagedFileError, NewerFormatError, UnreadableError

Tensor = Any  # NumPy's, or torch's in a file that the engine handles

_WRONG_CONTENTS = (AttributeError, KeyError, TypeError, ValueError)  # such as a type NumPy lacks


@dataclass(frozen=True)
class TensorFile:
    """Named tensors, and JSON documents that describe them."""

    tensors: dict[str, Tensor]
    # By names that begin with "fastspeech.". Each is a JSON object with a `version`.
    documents: dict[str, dict[str, Any]] = field(default_factory=dict)

    def save(self, path: Path, metadata: Mapping[str, str] | None = None) -> None:
        """Write the file whole or not at all, with any further `metadata` in its header."""
        if any(isinstance(each, np.ndarray) for each in self.tensors.values()):
            on_host = {name: np.ascontiguousarray(each) for name, each in self.tensors.items()}
            library = import_module("safetensors.numpy")
        else:
            on_host = {
                name: each.detach().cpu().contiguous() for name, each in self.tensors.items()
            }
            library = import_module("safetensors.torch")
        header = {name: json.dumps(document) for name, document in self.documents.items()}
        header |= metadata or {}
        with files.replacing(path) as partial:
            partial.touch()
            usual_mode = partial.stat().st_mode  # safetensors makes its files private
            try:  # unlike `save`, this lets the training thread run meanwhile
                library.save_file(on_host, partial, header or None)
            except safetensors.SafetensorError as error:
                raise OSError(str(error).rpartition("I/O error: ")[2]) from error
            partial.chmod(usual_mode)

    @classmethod
    def load(
        cls, path: Path, wanted: Callable[[str], bool] = lambda _: True, framework: str = "torch"
    ) -> "TensorFile":
        """Read the documents, and the tensors whose names are `wanted`, as `torch` or `numpy`."""
        try:
            path.open("rb").close()  # safetensors gives no reason for a file that will not open
        except FileNotFoundError as error:
            raise DamagedFileError(f"{path} is missing.") from error
        except OSError as error:
            raise UnreadableError(
                f"{path} may not be read ({error.strerror}). Check its permissions and its disk."
            ) from error
        try:
            with safetensors.safe_open(path, framework) as file:
                header = (file.metadata() or {}).items()
                documents = {
                    k: json.loads(text) for k, text in header if k.startswith("fastspeech.")
                }
                if not all(isinstance(each["version"], int) for each in documents.values()):
                    raise ValueError("a version is not a number")
                names = filter(wanted, file.keys())
                return cls({name: file.get_tensor(name) for name in names}, documents)
        except (safetensors.SafetensorError, OSError, *_WRONG_CONTENTS) as error:
            raise DamagedFileError(f"{path} is cut short, or is of another format.") from error

    def require(self, document: str, newest: int, path: Path) -> None:
        """Raise unless the file has this document, in a version up to `newest`."""
        if document not in self.documents:
            raise DamagedFileError(f"{path} is of another format.")
        if (version := self.documents[document]["version"]) > newest:
            raise NewerFormatError(
                f"{path} has format version {version}, and this release reads up to {newest}. "
                "Upgrade fastspeech."
            )

    def under(self, prefix: str) -> dict[str, Tensor]:
        """Return the tensors whose names begin with `prefix`, by the rest of their names."""
        found = self.tensors.items()
        return {name.removeprefix(prefix): t for name, t in found if name.startswith(prefix)}
