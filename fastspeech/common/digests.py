"""SHA-256 digests of files and of values, as hexadecimal text."""

import hashlib
import json
from pathlib import Path

_BLOCK = 1 << 18  # bytes


def file_digest(path: Path, size: int | None = None) -> str:
    """Return the digest of a file, or of its first `size` bytes."""
    left, state = path.stat().st_size if size is None else size, hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(left, _BLOCK)):
            state.update(block)
            left -= len(block)
    return state.hexdigest()


def digest(value: object) -> str:
    """Return the digest of bytes as they are, or of any other value as JSON."""
    content = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(content).hexdigest()
