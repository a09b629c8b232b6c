"""A book that has been read from its file."""

from dataclasses import dataclass, field

from fastspeech.text.cleaning import clean
from fastspeech.text.document import Document


@dataclass(frozen=True)
class Book:
    """A book's text with its chapters, and what an audiobook's tags say of it."""

    document: Document = field(repr=False)
    title: str = ""
    author: str = ""
    cover: bytes | None = field(default=None, repr=False)  # a JPEG


def one_line(text: str) -> str:
    """Return a title or a name with single spaces, and no control characters."""
    return " ".join(clean(text).split())
