"""What each column of a metadata table means."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from rapidfuzz import fuzz

from fastspeech.corpus.audio_index import AUDIO_SUFFIXES
from fastspeech.corpus.table import Row
from fastspeech.errors import CorpusError

_AUDIO = re.compile(r"(clip|utt|utterance|audio|wav|file)?(id|name|file|filename|path|filepath)?")
_TEXT = re.compile(r"(raw|original)?(text|transcript|transcription|sentence)?")
_NORMALISED = re.compile(r".*normali[sz]ed.*")
_SPEAKER = re.compile(r"(speaker|client|spk)(id|name)?")
_CODE = re.compile(r"[^\W\d]+[-_]?\d\w*|[0-9a-f]{8,}")  # p225, spk_1, or a hash


@dataclass(frozen=True)
class Columns:
    name: str
    width: int
    audio: int
    texts: tuple[int, ...]  # the first that is not empty is the transcript
    speaker: int | None = None

    def pick(self, row: Row) -> tuple[str, str, str]:
        """The row's name for its audio, its transcript and its speaker."""
        text = next(filter(None, map(row.cell, self.texts)), "")
        return row.cell(self.audio), text, row.cell(self.speaker)


_PLAIN = Columns("id|text", 2, 0, (1,))
LAYOUTS = {
    "ljspeech": Columns("LJSpeech, id|raw|normalised", 3, 0, (2, 1)),
    "piper": Columns("Piper, id|speaker|text", 3, 0, (2,), speaker=1),
    "filelist": Columns("file list, path|text|speaker", 3, 0, (1,), speaker=2),
    "vits": Columns("VITS file list, path|speaker|text", 3, 0, (2,), speaker=1),
}


def from_header(row: Row) -> Columns | None:
    """The columns that `row` names, if it is a header."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in row.cells]

    def matching(pattern: re.Pattern[str]) -> list[int]:
        return [i for i, name in enumerate(names) if name and pattern.fullmatch(name)]

    audio, texts = matching(_AUDIO), matching(_NORMALISED) + matching(_TEXT)
    if not audio or not texts:
        return None
    # Beside a path, "id" is only a row number, and "name" may be a person's.
    best_audio = min(audio, key=lambda column: (names[column] == "id", names[column] == "name"))
    speaker = next(iter(matching(_SPEAKER)), None)
    kind = "Common Voice" if "clientid" in names else "a table"
    kind = "audiofolder" if "file_name" in row.cells else kind
    return Columns(
        f"{kind}, columns named by a header", len(names), best_audio, tuple(texts), speaker
    )


def _are_labels(values: Sequence[str], others: Sequence[str]) -> bool:
    """Whether `values` look like speaker names beside `others`: short, and repeated or wordless."""
    longest = max(len(value.split()) for value in values)
    repeated = len(set(values)) <= len(values) / 2 and len(set(values)) < len(set(others))
    sentences = median(len(other.split()) for other in others) > 1
    return (longest <= 3 and repeated) or (longest == 1 and sentences)


def _speaker_column(
    second: Sequence[str], third: Sequence[str], names: Sequence[str]
) -> int | None:
    """1 or 2, or None if the values do not show which column holds the speakers."""
    codes = [all(map(_CODE.fullmatch, set(values))) for values in (second, third)]
    if codes[0] != codes[1]:
        return 1 + codes[1]
    labels = _are_labels(second, third), _are_labels(third, second)
    if labels[0] == labels[1]:
        return None
    texts = third if labels[0] else second
    # With one word a clip, the column with fewer values can be the words, said by many speakers.
    if max(len(text.split()) for text in texts) == 1:
        numbered = all(map(str.isdecimal, texts)) and set(texts) != set("0123456789")
        folders = [name.replace("\\", "/").split("/")[:-1] for name in names]
        if numbered or all(text in own for text, own in zip(texts, folders, strict=True)):
            return None
    return 1 + labels[1]


def from_content(rows: Sequence[Row], layout: str, source: str) -> Columns:
    """Decide from all the rows of a table with no header, unless `layout` settles it."""
    widths = Counter(len(row.cells) for row in rows)
    if layout != "auto":
        return LAYOUTS[layout] if layout == "ljspeech" or widths[3] > widths[2] else _PLAIN
    if widths[3] == 0:
        return _PLAIN
    full = [row for row in rows if len(row.cells) == 3 and row.cells[1]]
    second, third = [row.cells[1] for row in full], [row.cells[2] for row in full]
    if not full or median(map(fuzz.ratio, second, third)) >= 50:
        return LAYOUTS["ljspeech"]
    if len(full) < len(rows) / 2:
        return _PLAIN  # a stray delimiter in a few texts; those rows are reported
    column = _speaker_column(second, third, [row.cells[0] for row in full])
    if column == 1:
        paths = full[0].cells[0].lower().endswith(AUDIO_SUFFIXES)
        return LAYOUTS["vits" if paths else "piper"]
    if column == 2:
        return LAYOUTS["filelist"]
    raise CorpusError(
        f"{source}, line {full[0].line}: cannot tell which of {second[0]!r} and {third[0]!r} is "
        "the transcript. Set data.layout to ljspeech (id|raw|normalised), "
        "piper (id|speaker|text) or filelist (path|text|speaker)."
    )
