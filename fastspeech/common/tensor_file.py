"""The container of voices and checkpoints: tensors and JSON in a safetensors file, and no code."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from fastspeech.common import files
from fastspeech.errors import DamagedFileError, NewerFormatError, UnreadableError

_OURS = "fastspeech."


@dataclass(frozen=True)
class TensorFile:
    tensors: dict[str, Tensor]
    # By names that begin with "fastspeech.". Each is a JSON object with a `version`.
    documents: dict[str, dict[str, Any]] = field(default_factory=dict)

    def save(self, path: Path, metadata: Mapping[str, str] | None = None) -> None:
        on_host = {name: each.detach().cpu().contiguous() for name, each in self.tensors.items()}
        header = {name: json.dumps(document) for name, document in self.documents.items()}
        header |= metadata or {}
        with files.replacing(path) as partial:
            partial.touch()
            usual_mode = partial.stat().st_mode  # safetensors makes its files private
            try:  # unlike `save`, this lets the training thread run meanwhile
                safetensors.torch.save_file(on_host, partial, header or None)
            except safetensors.SafetensorError as error:
                raise OSError(str(error).rpartition("I/O error: ")[2]) from error
            partial.chmod(usual_mode)

    @classmethod
    def load(cls, path: Path, wanted: Callable[[str], bool] = lambda _: True) -> "TensorFile":
        """Only the tensors whose names are `wanted` are read."""
        try:
            path.open("rb").close()  # safetensors gives no reason for a file that will not open
        except FileNotFoundError as error:
            raise DamagedFileError(f"{path} is missing.") from error
        except OSError as error:
            raise UnreadableError(
                f"{path} may not be read ({error.strerror}). Check its permissions and its disk."
            ) from error
        try:
            with safetensors.safe_open(path, framework="pt") as file:
                header = (file.metadata() or {}).items()
                documents = {k: json.loads(text) for k, text in header if k.startswith(_OURS)}
                if not all(isinstance(each["version"], int) for each in documents.values()):
                    raise ValueError("a version is not a number")
                names = filter(wanted, file.keys())
                return cls({name: file.get_tensor(name) for name in names}, documents)
        except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise DamagedFileError(f"{path} is cut short, or is of another format.") from error

    def require(self, document: str, newest: int, path: Path) -> None:
        """That it has this document, in a version that this release reads."""
        if document not in self.documents:
            raise DamagedFileError(f"{path} is of another format.")
        if (version := self.documents[document]["version"]) > newest:
            raise NewerFormatError(
                f"{path} has format version {version}, and this release reads up to {newest}. "
                "Upgrade fastspeech."
            )

    def under(self, prefix: str) -> dict[str, Tensor]:
        """The tensors whose names begin with `prefix`, by the rest of their names."""
        found = self.tensors.items()
        return {name.removeprefix(prefix): t for name, t in found if name.startswith(prefix)}
