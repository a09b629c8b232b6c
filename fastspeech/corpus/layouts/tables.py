"""LJSpeech, Piper, file lists, audiofolder's CSV and Common Voice: a table with a row a clip."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.formats.table import TableRow, read_prompts, read_table
from fastspeech.corpus.layouts import columns
from fastspeech.corpus.layouts.audio_index import AudioIndex
from fastspeech.corpus.layouts.column_contents import from_content, holds_sentences
from fastspeech.corpus.layouts.columns import Columns
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import Listing, listed_clip
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

SHAPE = "Each row should read id|text, with its audio in wavs/<id>.wav."


def read(path: Path, text: str, index: AudioIndex, hints: Hints) -> Listing:
    """Return the rows of a table's `text`. `path` is for messages."""
    if prompts := read_prompts(text, index.has):
        _, rows = _take_header(prompts[1], index, path.name, hints)
        return Listing(prompts[0], _clips(rows, columns.PLAIN, index))
    header, rows = _take_header(read_table(text, index.has), index, path.name, hints)
    if not any(len(row.cells) > 1 for row in rows):
        raise CorpusError(f"{path} has no rows with a transcript. {SHAPE}")
    if header is None and hints.layout not in ("auto", *columns.LAYOUTS):
        raise CorpusError(
            f"{path} has no header that names its audio and text columns, as "
            f"data.layout={hints.layout} needs. Add one, such as file_name,text, "
            "or leave data.layout out."
        )
    meaning = _meaning(header, rows, index, hints, path.name)
    return Listing(meaning.name, _clips(rows, meaning, index))


def _meaning(
    header: TableRow | None,
    rows: list[TableRow],
    index: AudioIndex,
    hints: Hints,
    source: str,
) -> Columns:
    """Return the columns' meanings: from the user's keys, the header or else the contents."""
    widest = max(rows, key=lambda row: len(row.cells))
    known = columns.chosen(hints, header or widest, header is not None, source)
    if hints.layout in columns.LAYOUTS and not known:
        widths = Counter(len(row.cells) for row in rows)
        fits = hints.layout == "ljspeech" or widths[3] > widths[2]
        return columns.LAYOUTS[hints.layout] if fits else columns.PLAIN
    if named := header and columns.from_header(header, hints):
        if named.texts:
            return named
        known["audio"] = named.audio
        if named.speaker is not None:
            known["speaker"] = named.speaker
    found = from_content(rows, known, hints.one_speaker, index.has, source)
    if header is None:
        return found
    # The header's word for the text is new to us, so the column must speak for itself.
    if not holds_sentences([found.pick(row)[1] for row in rows]):
        raise columns.no_text_column(header, source)
    return replace(found, width=max(found.width, len(header.cells)))


def _take_header(
    rows: list[TableRow], index: AudioIndex, source: str, hints: Hints
) -> tuple[TableRow | None, list[TableRow]]:
    """Split off a header and any title lines above the first row that names a recording."""
    first = next((i for i, row in enumerate(rows) if any(map(index.has, row.cells))), len(rows))
    header, start = None, 0
    for position, row in enumerate(rows[:first]):
        if len(row.cells) > 1 and (named := columns.from_header(row, hints)):
            header, start = row, position + 1
            if named.texts:
                break
        elif len(row.cells) == 1 and start == position and header is None:
            start += 1
    for row in rows[: start - 1 if header else start][:3]:
        log.info(f"{source}, line {row.line}: taken as a title, not a clip.")
    return header, rows[start:]


def _clips(rows: list[TableRow], meaning: Columns, index: AudioIndex) -> Iterator[Clip | Skip]:
    for row in rows:
        clip = listed_clip(index, row.line, *meaning.pick(row))
        if isinstance(clip, Clip) and len(row.cells) > meaning.width:
            yield clip.skip("too many columns", "quote the text, or take the separator out of it")
        else:
            yield clip
