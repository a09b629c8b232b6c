"""A metadata file as rows of cells, however it was saved."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from fastspeech.text.decoding import split_lines

_DELIMITERS = "|\t;,"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_MAX_QUOTED_LINES = 50

NamesAudio = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: tuple[str, ...]  # stripped, with no empty cells at the end

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if _QUOTED.fullmatch(cell) else cell


def _record(
    lines: Sequence[str], start: int, delimiter: str, names_audio: NamesAudio
) -> tuple[list[str], int]:
    """The cells of the row at `lines[start]`, and how many lines it takes."""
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
    return [_unquoted(cell.strip()) for cell in lines[start].split(delimiter)], 1


def _rows(lines: Sequence[str], delimiter: str, names_audio: NamesAudio) -> Iterator[Row]:
    start = 0
    while start < len(lines):
        cells, taken = _record(lines, start, delimiter, names_audio)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(start + 1, tuple(cells))
        start += taken


def read_table(text: str, names_audio: NamesAudio) -> list[Row]:
    """Split by the delimiter under which most rows name a recording. Blank rows are left out."""
    lines = split_lines(text)

    def evidence(delimiter: str) -> tuple[int, int]:
        first = islice(_rows(lines, delimiter, names_audio), 200)
        rows = [row for row in first if len(row.cells) > 1]
        return sum(any(map(names_audio, row.cells)) for row in rows), len(rows)

    return list(_rows(lines, max(_DELIMITERS, key=evidence), names_audio))
