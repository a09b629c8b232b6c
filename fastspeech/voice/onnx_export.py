"""The voice within our ONNX export. Its graph has the weights, and its metadata has the rest.

That graph is never run here.
"""

import base64
import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from fastspeech.common.onnx_schema import ModelProto
from fastspeech.common.tensor_file import TensorFile
from fastspeech.errors import DamagedFileError, VoiceError

KEY = "voice_file"  # in the metadata
_REMEDY = "Give the voice that it was exported from, or export that again with format=onnx."


def as_metadata(voice: TensorFile, in_graph: Collection[str]) -> dict[str, object]:
    """Return the JSON for a voice's documents, and for each tensor that is not `in_graph`."""
    tensors = {
        name: [each.dtype.str, each.shape, base64.b64encode(each.tobytes()).decode()]
        for name, each in voice.tensors.items()
        if name not in in_graph
    }
    return {"documents": voice.documents, "tensors": tensors}


def read(path: Path) -> TensorFile:
    """Return the contents of the voice file that an export was made from."""
    try:
        model = ModelProto.FromString(path.read_bytes())
        metadata = {each.key: each.value for each in model.metadata_props}
        if KEY not in metadata:
            raise _not_a_voice(path, {each.name for each in model.graph.input}, model.producer_name)
        stored = json.loads(metadata[KEY])
        tensors = {
            name: np.frombuffer(base64.b64decode(data), kind).reshape(shape).copy()
            for name, (kind, shape, data) in stored["tensors"].items()
        }
        for each in model.graph.initializer:
            if each.data_location:
                raise VoiceError(f"{path} has external data, which is not read. {_REMEDY}")
            if each.name.startswith("model."):
                tensors[each.name] = np.frombuffer(each.raw_data, "<f4").reshape(each.dims).copy()
        if not all(isinstance(each["version"], int) for each in stored["documents"].values()):
            raise ValueError("a version is not a number")
        return TensorFile(tensors, stored["documents"])
    except (DecodeError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path} is cut short, or is of another format.") from error


def _not_a_voice(path: Path, inputs: Collection[str], producer: str) -> Exception:
    if {"input", "scales"} <= {*inputs}:
        whose = (
            _REMEDY if producer == "fastspeech" else "fastspeech speaks only with its own voices."
        )
        return VoiceError(f"{path} is a voice for Piper, which runs with: piper -m {path}\n{whose}")
    if producer == "fastspeech":
        return VoiceError(f"{path} is from an earlier release, and holds only a graph. {_REMEDY}")
    return ValueError("it is another program's")
