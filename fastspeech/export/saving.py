"""Saving a graph and the files beside it, over nothing but an earlier export."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import onnx

from fastspeech.common import files, ownership

# Each of these takes the place of `.onnx`.
PIPER_SETTINGS = ".onnx.json"
TOKENS = ".tokens.txt"


def check_replaceable(path: Path, beside: Iterable[str]) -> None:
    """Raise `ConfigError` if the graph, or a file with one of these suffixes, is the user's."""
    ownership.require_replaceable([path, *(_sibling(path, suffix) for suffix in beside)])


def save_graph(model: onnx.ModelProto, path: Path, beside: Mapping[str, str]) -> list[Path]:
    """Write a graph and the texts `beside` it, by their suffixes, and return the paths.

    The files of an earlier export in another format are removed.
    """
    check_replaceable(path, beside)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.remove_abandoned_files(path.parent)
    contents = {path: model.SerializeToString()}
    contents |= {_sibling(path, suffix): text.encode() for suffix, text in beside.items()}
    with ExitStack() as all_whole:
        for file, content in contents.items():
            all_whole.enter_context(ownership.writing(file)).write_bytes(content)
    for stale in {_sibling(path, PIPER_SETTINGS), _sibling(path, TOKENS)} - contents.keys():
        if ownership.is_ours(stale):
            stale.unlink()
    return list(contents)


def _sibling(path: Path, suffix: str) -> Path:
    """Return the path with this suffix. Piper adds `.json` to `V.ONNX` as it is spelt."""
    return path.with_name(path.stem + suffix.replace(".onnx", path.suffix))
