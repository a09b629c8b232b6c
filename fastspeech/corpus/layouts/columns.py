"""What each column of a metadata table means, as a layout, a header or the user names it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fastspeech.common.listing import first_few
from fastspeech.corpus.formats.table import TableRow
from fastspeech.corpus.layouts.hints import NO_HINTS, Hints
from fastspeech.errors import CorpusError

_AUDIO = re.compile(
    r"(clip|utt|utterance|audio|wav|file)?(id|name|file|filename|path|filepath)?|basename"
)
_TEXTS = (  # the best first
    re.compile(r".*normali[sz]ed.*"),
    re.compile(r"(raw|original)?(text|transcript|transcription|sentence)?"),
    re.compile(r"characters"),
)
_SPEAKER = re.compile(r"(speaker|client|spk)(id|name)?")


@dataclass(frozen=True)
class Columns:
    """The places of a table's audio, text and speaker columns, counted from 0."""

    name: str
    width: int
    audio: int
    texts: tuple[int, ...]  # the first that is not empty is the transcript
    speaker: int | None = None

    def pick(self, row: TableRow) -> tuple[str, str, str]:
        """Return a row's name for its audio, its transcript and its speaker."""
        text = next(filter(None, map(row.cell, self.texts)), "")
        return row.cell(self.audio), text, row.cell(self.speaker)


PLAIN = Columns("id|text", 2, 0, (1,))
LAYOUTS = {
    "ljspeech": Columns("LJSpeech, id|raw|normalised", 3, 0, (2, 1)),
    "piper": Columns("Piper, id|speaker|text", 3, 0, (2,), speaker=1),
    "filelist": Columns("file list, path|text|speaker", 3, 0, (1,), speaker=2),
    "vits": Columns("VITS file list, path|speaker|text", 3, 0, (2,), speaker=1),
}


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def from_header(row: TableRow, hints: Hints = NO_HINTS) -> Columns | None:
    """Return the columns that `row` names, or None if it is no header. It may name no text."""
    names = list(map(_plain, row.cells))

    def matching(role: str, *patterns: re.Pattern[str]) -> list[int]:
        if role in hints.columns:
            place = _place(hints.columns[role], names)
            return [] if place is None else [place]
        return [i for p in patterns for i, name in enumerate(names) if name and p.fullmatch(name)]

    audio, texts = matching("audio", _AUDIO), matching("text", *_TEXTS)
    # Numbers fit any row, so a name must show that this one is a header.
    words = {_plain(given) for given in hints.columns.values() if not str(given).isdecimal()}
    if not audio or not any(name in words or _AUDIO.fullmatch(name) for name in names if name):
        return None
    # Beside a path, "id" is only a row number, and "name" may be a person's.
    best_audio = min(audio, key=lambda column: (names[column] == "id", names[column] == "name"))
    speaker = next(iter(matching("speaker", _SPEAKER)), None)
    kind = "Common Voice" if "clientid" in names else "a table"
    kind = "audiofolder" if "file_name" in row.cells else kind
    name = f"{kind}, columns named by a header"
    return Columns(name, len(names), best_audio, tuple(dict.fromkeys(texts)), speaker)


def _place(given: str | int, names: Sequence[str]) -> int | None:
    if str(given).isdecimal():
        return int(given) - 1 if 0 < int(given) <= len(names) else None
    return names.index(_plain(given)) if _plain(given) in names else None


def chosen(hints: Hints, first: TableRow, is_header: bool, source: str) -> dict[str, int]:
    """Return the place of each column that the user has named, by its role."""
    names = [_plain(cell) if is_header else "\0" for cell in first.cells]
    places: dict[str, int] = {}
    for role, given in hints.columns.items():
        if (place := _place(given, names)) is None or place in places.values():
            fault = "names no column" if place is None else "names a column that is taken"
            raise CorpusError(f"data.{role}_column={given} {fault} in {source}: {listed(first)}.")
        places[role] = place
    return places


def listed(row: TableRow) -> str:
    """Return a row's cells with their numbers, for a message."""
    return first_few([f"{n} {cell[:40]!r}" for n, cell in enumerate(row.cells, start=1)])


def no_text_column(row: TableRow, source: str) -> CorpusError:
    return CorpusError(
        f"{source}, line {row.line}: No text column among {listed(row)}. "
        "Add the transcripts, or set data.text_column to the column that holds them."
    )
