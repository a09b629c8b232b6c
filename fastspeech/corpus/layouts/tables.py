"""LJSpeech, Piper, file lists, audiofolder's CSV and Common Voice: a table with a row a clip."""

import logging
from collections.abc import Iterator
from pathlib import Path

from fastspeech.corpus import columns
from fastspeech.corpus.audio_index import AudioIndex
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.layouts.rows import Reading, listed_clip
from fastspeech.corpus.table import Row, read_table
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

SHAPE = "Each row should read id|text, with its audio in wavs/<id>.wav."


def read(path: Path, text: str, index: AudioIndex, layout: str) -> Reading:
    rows = read_table(text, lambda cell: bool(index.find(cell)))
    meaning, rows = _take_header(rows, index, path.name)
    if not any(len(row.cells) > 1 for row in rows):
        raise CorpusError(f"{path} has no rows with a transcript. {SHAPE}")
    if layout in columns.LAYOUTS or (meaning is None and layout == "auto"):
        meaning = columns.from_content(rows, layout, path.name)
    elif meaning is None:
        raise CorpusError(
            f"{path} has no header that names its audio and text columns, as data.layout={layout} "
            "needs. Add one, such as file_name,text, or leave data.layout out."
        )
    return meaning.name, _clips(rows, meaning, index)


def _take_header(
    rows: list[Row], index: AudioIndex, source: str
) -> tuple[columns.Columns | None, list[Row]]:
    """Split off a header and any title lines above the first row that names a recording."""
    first = next((i for i, row in enumerate(rows) if any(map(index.find, row.cells))), len(rows))
    header, start = None, 0
    for position, row in enumerate(rows[:first]):
        if header := columns.from_header(row):
            start = position + 1
            break
        if len(row.cells) == 1 and start == position:
            start += 1
    for row in rows[: start - bool(header)][:3]:
        log.info(f"{source}, line {row.line}: taken as a title, not a clip.")
    return header, rows[start:]


def _clips(rows: list[Row], meaning: columns.Columns, index: AudioIndex) -> Iterator[Clip | Skip]:
    for row in rows:
        clip = listed_clip(index, row.line, *meaning.pick(row))
        if isinstance(clip, Clip) and len(row.cells) > meaning.width:
            yield clip.skip("too many columns", "quote the text, or take the separator out of it")
        else:
            yield clip
