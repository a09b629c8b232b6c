"""Whether a file is as long as its own header says.

FFmpeg decodes what is left of a truncated WAV, CAF, Ogg or MP3 file without an error, and for an
MP4 file that has lost its index it says only "invalid data".
"""

import io
import re
import struct
from typing import BinaryIO

_OGG_TAIL = 1 << 17  # two of the largest pages
_MOST_CHUNKS = 1_000_000
_HEADER = 8192  # bytes
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf11")


def missing_bytes(file: BinaryIO) -> int | None:
    """The least that the file lacks, negative if it holds more. None if its header does not say."""
    size = file.seek(0, io.SEEK_END)
    head = _read(file, 0, 40)
    try:
        if head.startswith((b"RIFF", b"RF64")) and head[8:12] == b"WAVE":
            end = _wav_end(file, head)
        elif head.startswith(b"caff"):
            end = _caf_end(file)
        elif head.startswith(b"OggS"):
            end = (
                size if _ends_with_a_page(_read(file, max(size - _OGG_TAIL, 0), size)) else size + 1
            )
        elif head[4:8] == b"ftyp":
            end = _mp4_end(file, size)
        elif (least := _stated_size(_read(file, 0, _HEADER))) is not None:
            end = least if least > size else None  # it may leave out later parts
        else:
            end = _mp3_end(file, head)
    except struct.error:  # it ends inside the header
        end = size + 1
    finally:
        file.seek(0)
    return None if end is None else end - size


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(min(place, file.seek(0, io.SEEK_END)))
    return file.read(count)


def _data_chunk(file: BinaryIO, place: int, layout: str, align: int) -> tuple[int, int]:
    """Where the samples start, and their size in bytes."""
    header = struct.calcsize(layout)
    for _ in range(_MOST_CHUNKS):
        name, length = struct.unpack(layout, _read(file, place, header))
        place += header
        if name == b"data":
            return place, length
        place += length + length % align
    return place, 0


def _wav_end(file: BinaryIO, head: bytes) -> int | None:
    start, length = _data_chunk(file, 12, "<4sI", align=2)
    if head.startswith(b"RF64"):
        length = struct.unpack_from("<Q", head, 28)[0]
    # A writer that cannot seek back leaves 0, or about the largest signed or unsigned size.
    elif length >> 16 in (0x7FFF, 0x8000, 0xFFFF):
        return None
    return start + length - 1 if length else None  # some count a padding byte that they omit


def _stated_size(head: bytes) -> int | None:
    """Of AVI, AU, Wave64 and Windows Media. It is 0 where the writer could not go back to it."""
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        size = struct.unpack_from("<I", head, 4)[0]
    elif head.startswith(b".snd"):
        size = struct.unpack_from(">I", head, 8)[0]
    elif head.startswith(b"riff"):
        size = struct.unpack_from("<Q", head, 16)[0]
    elif head.startswith(_ASF) and _ASF_PROPERTIES in head:
        size = struct.unpack_from("<Q", head, head.index(_ASF_PROPERTIES) + 40)[0]
    else:
        return None
    return 0 if size in (2**32 - 1, 2**64 - 1) else int(size)


def _caf_end(file: BinaryIO) -> int | None:
    start, length = _data_chunk(file, 8, ">4sQ", align=1)
    return None if length >> 63 else start + length


def _ends_with_a_page(tail: bytes) -> bool:
    """A browser's recorder never marks a page as the last, so a whole one must do."""
    for page in reversed(list(re.finditer(rb"OggS\0[\0-\7].{20}(.)", tail, re.DOTALL))):
        body = page.end() + page[1][0]
        return body + sum(tail[page.end() : body]) <= len(tail)
    return False


def _mp4_end(file: BinaryIO, size: int) -> int:
    place, indexed = 0, False
    while place + 8 <= size:
        length, name = struct.unpack(">I4s", _read(file, place, 8))
        if length == 1:
            length = struct.unpack(">Q", _read(file, place + 8, 8))[0]
        indexed |= name == b"moov"
        if length < 8:  # it runs to the end of the file
            break
        if place + length > size and name in (b"mdat", b"moov", b"moof"):
            return place + length
        place += length
    return size if indexed else size + 1


def _mp3_end(file: BinaryIO, head: bytes) -> int | None:
    """By the Xing header, which encoders put in the first frame if they can seek back to it."""
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
    header = rb"\xff.{12,37}?(?:Xing|Info)\0\0\0[\3\7\x0b\x0f].{4}(.{4})"
    found = re.match(header, _read(file, start, 64), re.DOTALL)
    # Some encoders count the tags too, so the size is taken as the whole file's.
    return int.from_bytes(found[1]) or None if found else None
