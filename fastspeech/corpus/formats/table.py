"""Reading delimited text as rows of cells, whatever its delimiter and quoting."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from fastspeech.text.decoding import split_lines

_DELIMITERS = "|\t;,"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_MAX_QUOTED_LINES = 50
_SAMPLE = 200  # rows
_PROMPTS = {
    'Festival, ( id "text" )': re.compile(r'\(\s*(\S+)\s+"(.*)"\s*\)'),
    "id:text": re.compile(r"([^\s:]+)\s*:(.*)"),
    "id text": re.compile(r"(\S+)\s+(.*)"),
}

NamesAudio = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class TableRow:
    """The cells of one row, and the line on which it starts."""

    line: int
    cells: tuple[str, ...]  # stripped, with no empty cells at the end

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def unquoted(cell: str) -> str:
    """Return a cell without the CSV quotes around it, if it has them."""
    return cell[1:-1].replace('""', '"').strip() if _QUOTED.fullmatch(cell) else cell


def _record(
    lines: Sequence[str], start: int, delimiter: str, names_audio: NamesAudio
) -> tuple[list[str], int]:
    """Return the cells of the row at `lines[start]`, and how many lines it takes."""
    if delimiter in ";," and '"' in lines[start]:
        ahead = [*lines[start : start + _MAX_QUOTED_LINES], ""]
        reader = csv.reader((f"{s}\n" for s in ahead), delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:  # a cell past the module's limit: its quote was never closed
            cells = []
        inner = (cell for line in ahead[1 : reader.line_num] for cell in line.split(delimiter)[:1])
        if cells and reader.line_num < len(ahead) and not any(map(names_audio, inner)):
            return cells, reader.line_num
    # One row a line: a lone quote is text here, and must not swallow the rows after it.
    return [unquoted(cell.strip()) for cell in lines[start].split(delimiter)], 1


def _rows(lines: Sequence[str], delimiter: str, names_audio: NamesAudio) -> Iterator[TableRow]:
    start = 0
    while start < len(lines):
        cells, taken = _record(lines, start, delimiter, names_audio)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield TableRow(start + 1, tuple(cells))
        start += taken


def read_table(text: str, names_audio: NamesAudio) -> list[TableRow]:
    """Return the rows that are not blank, split by the delimiter under which most name audio."""
    lines = split_lines(text)
    best = max(_DELIMITERS, key=lambda d: _evidence(_rows(lines, d, names_audio), names_audio))
    return list(_rows(lines, best, names_audio))


def read_prompts(text: str, names_audio: NamesAudio) -> tuple[str, list[TableRow]] | None:
    """Return the form and rows of lines that are an id and its text, or None for a table."""
    lines = split_lines(text)
    tabled = max(_evidence(_rows(lines, d, names_audio), names_audio)[0] for d in _DELIMITERS)
    # Only the id counts: a text of one word may be a recording's name too.
    found = {
        form: sum(
            len(r.cells) > 1 and names_audio(r.cells[0])
            for r in islice(_prompts(lines, form), _SAMPLE)
        )
        for form in _PROMPTS
    }
    form = max(found, key=found.__getitem__)
    return (form, list(_prompts(lines, form))) if found[form] > 2 * tabled else None


def _prompts(lines: Sequence[str], form: str) -> Iterator[TableRow]:
    for number, line in enumerate(map(str.strip, lines), start=1):
        if match := _PROMPTS[form].fullmatch(line):
            yield TableRow(number, (match[1], match[2].replace('\\"', '"').strip()))
        elif line:
            yield TableRow(number, (line,))


def _evidence(rows: Iterator[TableRow], names_audio: NamesAudio) -> tuple[int, int]:
    """Return how many of the first rows name a recording, and how many have several cells."""
    split = [row for row in islice(rows, _SAMPLE) if len(row.cells) > 1]
    return sum(any(map(names_audio, row.cells)) for row in split), len(split)
