"""NeMo's manifests and audiofolder's `metadata.jsonl`: a JSON object a line."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from fastspeech.audio import Segment
from fastspeech.common.listing import first_few
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.formats.table import TableRow
from fastspeech.corpus.layouts import columns
from fastspeech.corpus.layouts.audio_index import AudioIndex
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import Listing, listed_clip
from fastspeech.text.decoding import split_lines

_SHAPE = 'write one object a line, such as {"audio_filepath": "a1.wav", "text": "Hello."}'
_OPENING = re.compile(r'^[ \t[]*\{\s*"', re.MULTILINE)


def looks_like(text: str) -> bool:
    """Return whether `text` is JSON Lines."""
    return bool(_OPENING.search(text.lstrip()[:1000]))  # a title or a comment may come first


def read(text: str, index: AudioIndex, hints: Hints) -> Listing:
    kind = "NeMo manifest" if '"audio_filepath"' in text else "audiofolder"
    return Listing(f"{kind}, JSON Lines", _clips(text, index, hints))


def _clips(text: str, index: AudioIndex, hints: Hints) -> Iterator[Clip | Skip]:
    lines = enumerate(split_lines(text), start=1)
    # With its brackets and commas taken off, an array of one object a line reads too.
    rows = [
        _clip(number, bare, index, hints)
        for number, line in lines
        if (bare := line.strip(" \t[],"))
    ]
    uses = Counter(row.audio for row in rows if isinstance(row, Clip) and row.segment)
    for row in rows:
        if isinstance(row, Clip) and row.segment and uses[row.audio] > 1:
            yield replace(row, id=f"{row.id}-{round(1000 * row.segment.start):08d}")
        else:
            yield row


@lru_cache(maxsize=64)
def _meaning(keys: tuple[str, ...], hints: Hints) -> columns.Columns | None:
    return columns.from_header(TableRow(0, keys), hints)


def _cell(value: Any) -> str:
    if isinstance(value, dict):  # as Hugging Face writes an audio column
        value = value.get("path")
    if isinstance(value, float) and value.is_integer():  # as pandas writes a speaker's number
        value = int(value)
    cell = str(value).strip() if type(value) in (str, int, float) else ""
    return cell.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair


def _clip(number: int, line: str, index: AudioIndex, hints: Hints) -> Clip | Skip:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return Skip(number, line[:60], "unreadable row", f"it is not a JSON object; {_SHAPE}")
    if (meaning := _meaning(tuple(fields), hints)) is None:
        return Skip(number, line[:60], "unreadable row", f"it names no audio; {_SHAPE}")
    if not meaning.texts:
        detail = f"it has only {first_few(list(fields))}. Add text, or set data.text_column"
        return Skip(number, _cell([*fields.values()][meaning.audio]), "no text column", detail)
    row = TableRow(number, tuple(map(_cell, fields.values())))
    clip = listed_clip(index, number, *meaning.pick(row))
    # A duration with no offset only describes the file, and is often rounded.
    if isinstance(clip, Skip) or fields.get("offset") is None:
        return clip
    try:
        start, seconds = float(fields["offset"]), float(fields.get("duration") or 0)
    except (TypeError, ValueError, OverflowError):
        start = seconds = math.nan
    if not (0 <= start < 1e9 and 0 <= seconds < 1e9):
        return clip.skip("unreadable row", "give its offset and duration in seconds")
    return replace(clip, segment=Segment(start, seconds or None))
