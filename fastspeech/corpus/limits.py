"""Limits on the size of a corpus's files, and reading a text file within them."""

from pathlib import Path

from fastspeech.errors import CorpusError
from fastspeech.text import decode

MAX_ROWS = 1_000_000
MAX_METADATA_BYTES = 256_000_000
MAX_LINE = 65_536  # characters; a manifest's line can hold much besides its transcript
MAX_TEXT = 3_000  # characters: over twice what a fast speaker says in the longest clip

TOO_MANY_ROWS = f"has more than the limit of {MAX_ROWS:,} rows. Train on a part of it."


def read_text(path: Path, limit: int, encoding: str | None = None) -> str:
    """Return the text of a file that is in Unicode, or else in `encoding`.

    Raises `CorpusError` past `limit` bytes, with the file unread, and `TextError` if it is no text.
    """
    try:
        if (size := path.stat().st_size) > limit:
            raise CorpusError(
                f"{path} has {size:,} bytes, over the limit of {limit:,}. "
                "Check that it is the right file, or shorten it."
            )
        return decode(path.read_bytes(), str(path), encoding)
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}.") from error
