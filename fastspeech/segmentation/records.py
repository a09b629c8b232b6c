"""What a split finds, and its lines in segments.jsonl and left_out.jsonl."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

from fastspeech.errors import CorpusError
from fastspeech.pages.templates import json_line, write_text

SPLIT_VERSION = 1
METADATA, SEGMENTS, LEFT_OUT = "metadata.csv", "segments.jsonl", "left_out.jsonl"
NOT_FOUND = "not found in the recording"


@dataclass(frozen=True)
class Piece:
    """A clip, or with a `reason` something left out. Unread text, for one, has no times."""

    id: str
    source: str
    start: float | None  # seconds
    end: float | None
    text: str
    speaker: str = ""
    reason: str = ""
    corrected: bool = False  # by the user
    digest: str = ""  # of the recording's file
    version: int = SPLIT_VERSION

    @property
    def seconds(self) -> float:
        return (self.end or 0.0) - (self.start or 0.0)

    @property
    def file(self) -> str:
        """Its audio, within the split's folder."""
        if self.start is None:
            return ""
        return f"left_out/{self.id}.flac" if self.reason else f"wavs/{self.id}.wav"


def write_pieces(path: Path, pieces: Iterable[Piece]) -> None:
    write_text(path, (json_line(vars(piece)) for piece in pieces))


def read_pieces(path: Path) -> list[Piece]:
    remedy = "Set out to a new folder."
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        if any(row["version"] > SPLIT_VERSION for row in rows):
            raise CorpusError(f"A later release wrote {path}. Upgrade fastspeech. {remedy}")
        pieces = [Piece(**{field.name: row[field.name] for field in fields(Piece)}) for row in rows]
        if any(Path(piece.id).name != piece.id for piece in pieces):
            raise ValueError("an id is a path")
    except (ValueError, TypeError, KeyError) as error:
        raise CorpusError(f"{path} is damaged, or is another program's. {remedy}") from error
    return pieces
