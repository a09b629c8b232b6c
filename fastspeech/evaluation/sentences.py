"""Files of sentences to score."""

from pathlib import Path

from fastspeech.common import files
from fastspeech.errors import TextError
from fastspeech.text.decoding import numbered_lines, read_file

EVERYDAY_SENTENCES = Path(__file__).with_name("sentences.txt")


def read_lines(path: str | Path, language: str = "en-us") -> dict[int, str]:
    """Return a file's lines that are not blank, by number. `-` is standard input."""
    if lines := numbered_lines(
        read_file(files.as_path(path), "Name one that has a sentence a line.", language)
    ):
        return {number: line.strip() for number, line in lines.items()}
    name = "Standard input" if str(path) == "-" else path
    raise TextError(f"{name} is empty. Give it a sentence a line.")
