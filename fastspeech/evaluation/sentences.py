"""Files of sentences to score."""

import re
import sys
from pathlib import Path

from fastspeech.errors import TextError

EVERYDAY_SENTENCES = Path(__file__).with_name("sentences.txt")


def read_lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by number. `-` is standard input."""
    from fastspeech.text import decode

    if str(path) == "-":
        name, data = "Standard input", sys.stdin.buffer.read()
    elif path.is_dir() or not path.exists():
        raise TextError(f"{path} is not a file. Name one that has a sentence a line.")
    else:
        name, data = str(path), path.read_bytes()
    lines = map(str.strip, re.split(r"\r\n?|\n", decode(data, name)))
    if found := {number: line for number, line in enumerate(lines, start=1) if line}:
        return found
    raise TextError(f"{name} is empty. Give it a sentence a line.")
