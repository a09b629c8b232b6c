"""Reading a corpus's metadata file into clips."""

import csv
import logging
from collections.abc import Iterator
from pathlib import Path

from fastspeech.corpus import columns
from fastspeech.corpus.audio_index import AudioIndex
from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip
from fastspeech.corpus.table import Row, read_table
from fastspeech.errors import CorpusError
from fastspeech.text import decode

log = logging.getLogger(__name__)

_NAMES = ("metadata.csv", "metadata.tsv", "metadata.txt")
_SHAPE = "Each row should read id|text, with its audio in wavs/<id>.wav."


def find_metadata(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.exists():
        raise CorpusError(
            f"{path} does not exist. Set data.path to a corpus folder or its metadata file."
        )
    for name in _NAMES:
        if (path / name).is_file():
            return path / name
    raise CorpusError(
        f"{path} has no metadata.csv. Add one, or set data.path to the transcript file. {_SHAPE}"
    )


def read_metadata(path: Path, layout: str = "auto") -> tuple[list[Clip], list[Skip]]:
    """Account for every row of the metadata file at `path`."""
    index = AudioIndex(path.parent)
    try:
        rows = read_table(decode(path.read_bytes(), str(path)), lambda cell: bool(index.find(cell)))
    except csv.Error as error:
        raise CorpusError(f"{path} is not a table ({error}). {_SHAPE}") from error
    meaning, rows = _take_header(rows, index, path.name)
    if not any(len(row.cells) > 1 for row in rows):
        raise CorpusError(f"{path} has no rows with a transcript. {_SHAPE}")
    if meaning is None or layout != "auto":
        meaning = columns.from_content(rows, layout, path.name)
    log.info(f"Corpus: {path} ({meaning.name}), {len(rows)} rows")
    results = list(_read_rows(rows, meaning, index))
    return [r for r in results if isinstance(r, Clip)], [r for r in results if isinstance(r, Skip)]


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


def _read_rows(
    rows: list[Row], meaning: columns.Columns, index: AudioIndex
) -> Iterator[Clip | Skip]:
    lines: dict[str, int] = {}
    for row in rows:
        name = row.cell(meaning.audio)
        text = next(filter(None, map(row.cell, meaning.texts)), "")
        files = index.find(name)
        if not files:
            fault = "no audio", f"not found in {index.root}/. Add the file or remove the row"
        elif len(files) > 1:
            fault = "ambiguous audio", f"both {files[0]} and {files[1]} fit. Give the full name"
        elif len(row.cells) > meaning.width:
            fault = "too many columns", "quote the text, or take the separator out of it"
        elif not text:
            fault = "empty text", "add the transcript or remove the row"
        elif (clip_id := index.clip_id(files[0])) in lines:
            fault = "repeated id", f"line {lines[clip_id]} has it too. Remove one of them"
        else:
            lines[clip_id] = row.line
            speaker = row.cell(meaning.speaker) or DEFAULT_SPEAKER
            yield Clip(clip_id, files[0], " ".join(text.split()), speaker, row.line)
            continue
        yield Skip(row.line, name[:60], *fault, text, row.cell(meaning.speaker) or DEFAULT_SPEAKER)
