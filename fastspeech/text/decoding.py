"""Decoding a user's text file, and splitting text into lines."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from fastspeech.common.languages import WESTERN, code_page
from fastspeech.errors import TextError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode `data` as Unicode if it is that, and else as `encoding` (by default Windows-1252).

    `name` says in an error where the bytes came from.
    """
    import chardet  # on use: training on prepared features runs without it

    # The detector only tells Unicode from a code page, so one code page stands in for them all.
    # Left free to choose among them, it reads "Hello £5" as Polish.
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=(*_UNICODE, WESTERN), compat_names=False
    )["encoding"]
    codec = found if found in _UNICODE else encoding or WESTERN
    if "\0" in data.decode(codec, "replace"):
        raise TextError(f"{name} is not a text file. Save it as UTF-8 text.")
    try:
        return data.decode(codec)
    except UnicodeDecodeError as error:
        line = len(split_lines(data[: error.start].decode(codec)))
        raise TextError(f"{name}, line {line}: not valid {codec}. Save it as UTF-8.") from error


def read_file(path: Path, remedy: str, language: str) -> str:
    """Read a text file, or standard input for `-`, in Unicode or the language's code page.

    `remedy` ends the error for a path that is not a file.
    """
    name, file = open_input(path, remedy)
    with file:
        return decode(file.read(), name, code_page(language))


def open_input(path: Path, remedy: str) -> tuple[str, IO[bytes]]:
    """Return a name for messages and a seekable file, for a file, a pipe or `-`."""
    if str(path) == "-":
        return "Standard input", io.BytesIO(sys.stdin.buffer.read())
    if path.is_dir() or not path.exists():  # a pipe is neither a folder nor a regular file
        raise TextError(f"{path} is not a file. {remedy}")
    return str(path), path.open("rb") if path.is_file() else io.BytesIO(path.read_bytes())


def split_lines(text: str) -> list[str]:
    """Split at CR and LF alone. `str.splitlines` would also split at U+2028 and form feeds."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def numbered_lines(text: str) -> dict[int, str]:
    """Return the lines that are not blank, by their numbers from 1."""
    return {number: line for number, line in enumerate(split_lines(text), start=1) if line.strip()}


def as_lines(lines: str | Iterable[str]) -> Iterable[str]:
    """Return a string's lines that are not blank, or any other iterable as it is."""
    return numbered_lines(lines).values() if isinstance(lines, str) else lines
