"""Checks of a file's size against its header, for the containers in which FFmpeg hides a cut.

In the others that state a length, a cut file fails to decode or ends before PyAV's duration.
"""

import io
import re
import struct
from typing import BinaryIO

_OGG_TAIL = 1 << 17  # two of the largest pages
_MAX_CHUNKS = 1_000_000
_HEADER_BYTES = 8192
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf11")


def missing_bytes(file: BinaryIO) -> int | None:
    """Return the least that the file lacks, which is negative if it holds more than it states.

    Returns None if the header states no size, or the container is not checked here.
    """
    size = file.seek(0, io.SEEK_END)
    head = _read(file, 0, _HEADER_BYTES)
    try:
        if head.startswith((b"RIFF", b"RF64")) and head[8:12] == b"WAVE":
            end = _wav_end(file, head)
        elif head.startswith(b"OggS"):
            tail = _read(file, max(size - _OGG_TAIL, 0), _OGG_TAIL)
            end = size if _last_page_is_whole(tail) else size + 1
        elif (stated := _stated_size(head)) is not None:
            end = stated if stated > size else None  # the size may leave out later parts
        else:
            end = _mp3_end(file, head)
    except struct.error:  # the file ends inside its header
        end = size + 1
    finally:
        file.seek(0)
    return None if end is None else end - size


def _read(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(min(offset, file.seek(0, io.SEEK_END)))
    return file.read(count)


def _wav_end(file: BinaryIO, head: bytes) -> int | None:
    """Return where a WAV's samples end. FFmpeg shortens a cut file's length to what is left."""
    start = 12
    for _ in range(_MAX_CHUNKS):
        name, length = struct.unpack("<4sI", _read(file, start, 8))
        start += 8
        if name == b"data":
            break
        start += length + length % 2
    else:
        return None
    if head.startswith(b"RF64"):
        length = struct.unpack_from("<Q", head, 28)[0]
    # A writer that cannot seek back leaves 0, or about the largest signed or unsigned size.
    elif length >> 16 in (0x7FFF, 0x8000, 0xFFFF):
        return None
    return start + length - 1 if length else None  # some count a padding byte that they omit


def _stated_size(head: bytes) -> int | None:
    """Return the file size in an AVI, Wave64 or Windows Media header, or 0 if it was left open.

    FFmpeg works out the length of such a file from the bytes that are left, so a cut one passes.
    """
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        size = struct.unpack_from("<I", head, 4)[0]
    elif head.startswith(b"riff"):
        size = struct.unpack_from("<Q", head, 16)[0]
    elif head.startswith(_ASF) and _ASF_PROPERTIES in head:
        size = struct.unpack_from("<Q", head, head.index(_ASF_PROPERTIES) + 40)[0]
    else:
        return None
    return 0 if size in (2**32 - 1, 2**64 - 1) else int(size)


def _last_page_is_whole(tail: bytes) -> bool:
    """Return whether an Ogg's last page is whole. No header states an Ogg's length.

    The page's end-of-stream mark cannot be required, since a browser's recorder never sets it.
    """
    for page in reversed(list(re.finditer(rb"OggS\0[\0-\7].{20}(.)", tail, re.DOTALL))):
        body = page.end() + page[1][0]
        return body + sum(tail[page.end() : body]) <= len(tail)
    return False


def _mp3_end(file: BinaryIO, head: bytes) -> int | None:
    """Return the size in the Xing header, which an encoder that can seek puts in the first frame.

    Without that header, FFmpeg estimates the length, and does not say so. Trusting every length
    would refuse whole files, and trusting none would pass cut ones.
    """
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * offset for offset, byte in enumerate(head[9:5:-1]))
    header = rb"\xff.{12,37}?(?:Xing|Info)\0\0\0[\3\7\x0b\x0f].{4}(.{4})"
    found = re.match(header, _read(file, start, 64), re.DOTALL)
    # Some encoders count the tags too, so the size is taken as the whole file's.
    return int.from_bytes(found[1]) or None if found else None
