"""Telling the columns of a table by what they hold.

Names of recordings are the audio, sentences are the transcript, and short labels are the speaker.
Of two texts that are much alike, the later is the normalised one. Language codes, durations, text
lengths and phonetic transcriptions go unused. Where that leaves a doubt, the user is asked.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from statistics import correlation, median

from rapidfuzz import fuzz

from fastspeech.common.listing import first_few
from fastspeech.corpus.clips import nearly_all_differ
from fastspeech.corpus.formats.table import NamesAudio, TableRow
from fastspeech.corpus.layouts.audio_index import AUDIO_SUFFIXES
from fastspeech.corpus.layouts.columns import LAYOUTS, PLAIN, Columns, listed, no_text_column
from fastspeech.corpus.notation import is_pronunciation
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

_CODE = re.compile(r"[^\W\d]+[-_]?\d\w*|[0-9a-f]{8,}", re.ASCII)  # p225, spk_1, or a hash
_NUMBER = re.compile(r"[-+]?\d+([.,:]\d+)*(e[-+]?\d+)? ?(m?s)?", re.IGNORECASE)
_WHOLE = re.compile(r"\d{1,15}([.,]0)?")  # pandas writes a speaker's number as 3.0
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?i)(?:(?:19|20)\d\d([-/._]?)[01]\d\1[0-3]\d|\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?"
    rf"|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?[- ]{_MONTH}(?:[- ]\d{{2,4}})?|{_MONTH} \d\d?,? \d{{4}})"
    r"(?:[ T_]\d\d?[:.-]?\d\d[-+:.\dZ]*(?: [ap]m)?)?|\d\d?:\d\d(?::\d\d)? ?[ap]m"
)
# A state, a split, a mood, a part of the work or a spreadsheet's date. Each may be a speaker too.
_NOTE = re.compile(
    r"(?i)ok|good|bad|done|todo|redo|checked|verified|approved|yes|no|true|false|train|dev|test"
    r"|val(?:id|idation)?|eval|neutral|happy|sad|angry|calm|excited|surprised?|whisper|normal"
    r"|(?:chapter|session|take|batch|part|day|book|mic)[-_ ]?\d+|4[0-9]{4}"
)
_SAMPLE = 200  # rows
_ALIKE = 50  # percent: a text and its normalised form
_GROWS_WITH_TEXT = 0.8  # a correlation with the text's length
_ROWS_TO_CORRELATE = 8

_Cells = Sequence[str]


def from_content(
    rows: Sequence[TableRow],
    known: Mapping[str, int],
    one_speaker: bool,
    names_audio: NamesAudio,
    source: str,
) -> Columns:
    """Return the columns' meanings, judged from all rows. `known` has the settled ones by role."""
    rows = [row for row in rows if len(row.cells) > 1]
    width = _usual_width(rows, known)
    full = [row for row in rows if len(row.cells) == width] or rows
    cells = [[row.cell(place) for row in full] for place in range(width)]
    audio = known["audio"] if "audio" in known else _audio_column(cells, known, names_audio)
    free = {i: column for i, column in enumerate(cells) if i not in (audio, known.get("speaker"))}
    texts, labels = _texts_and_labels(free, cells[audio], known.get("text"))
    if not texts:
        raise no_text_column(full[0], source)
    if len(texts) > 1:
        raise _unclear("the transcript", [group[0] for group in texts], full[0], source)
    text = tuple(reversed(texts[0]))  # the normalised form comes after the raw one
    said = [next(filter(None, map(row.cell, text)), "") for row in full]
    if "text" not in known and len(labels) == 1 and _is_short(said):  # as in path|speaker|language
        languages = cells[labels[0]]
        if _are_languages(languages) and not holds_sentences(said):
            raise no_text_column(full[0], source)
    speaker = known.get("speaker")
    if speaker is None and not one_speaker:
        speaker = _speaker({place: cells[place] for place in labels}, said, full[0], source)
    return _named(Columns("", width, audio, text, speaker), full[0])


def holds_sentences(values: _Cells) -> bool:
    """Return whether a column has several words a cell, and is not a few repeated names."""
    return median(map(_words, values)) > 1 and not (_is_short(values) and _repeats(values))


def _words(text: str) -> int:
    """Count words. A script with no spaces has a word for every three characters or so."""
    return max(len(text.split()), (len(_UNSPACED.findall(text)) + 2) // 3)


def _is_short(values: _Cells) -> bool:
    return all(_words(value) <= 3 for value in values)


def _repeats(values: _Cells) -> bool:
    return len(set(values)) <= len(values) / 2


def _all(pattern: re.Pattern[str], values: _Cells) -> bool:
    return any(values) and all(pattern.fullmatch(value) for value in set(values) if value)


def _alike(first: _Cells, second: _Cells) -> bool:
    """Return whether two columns are much alike, or are never both filled, as in `a1||Good day`."""
    ratios = [fuzz.ratio(a, b) for a, b in zip(first, second, strict=True) if a and b]
    return not ratios or median(ratios) >= _ALIKE


def _usual_width(rows: Sequence[TableRow], known: Mapping[str, int]) -> int:
    """Return the number of columns.

    A few wider rows have a stray separator, unless they hold a normalised text.
    """
    width = sorted(len(row.cells) for row in rows)[len(rows) // 2]
    wider = [row.cells for row in rows if len(row.cells) == 3]
    if width == 2 and wider and _alike([c[1] for c in wider], [c[2] for c in wider]):
        width = 3
    return max([width, *(place + 1 for place in known.values())])


def _audio_column(
    cells: Sequence[_Cells], known: Mapping[str, int], names_audio: NamesAudio
) -> int:
    """Return the first column that mostly names recordings. Numbers may name a few by chance."""
    samples = {
        i: set(column[:_SAMPLE]) for i, column in enumerate(cells) if i not in known.values()
    }
    found = {place: sum(map(names_audio, column)) for place, column in samples.items()}
    most = max(found.values(), default=0)
    good = [place for place, count in found.items() if 2 * count >= most]
    paths = [p for p in good if most and cells[p][0].lower().endswith(AUDIO_SUFFIXES)]
    return (paths or good or [0])[0]


def _texts_and_labels(
    free: Mapping[int, _Cells], names: _Cells, given: int | None
) -> tuple[list[list[int]], list[int]]:
    """Return each possible transcript, as the columns that have it, and the columns of labels."""
    free = {
        place: column
        for place, column in free.items()
        if place == given or not _are_measures(column)
    }
    phones = [place for place, column in free.items() if place != given and _holds_phones(column)]
    groups: list[list[int]] = []
    for place in (place for place in free if place not in phones):
        if twin := next((g for g in groups if _are_one_text(free[g[-1]], free[place])), None):
            twin.append(place)
        else:
            groups.append([place])
    filled = {place: column for place, column in free.items() if any(column)}
    heads = {next((p for p in group if p in filled), group[0]): group for group in groups}

    def is_label(place: int) -> bool:
        column = free[place]
        beside = any(_is_label(column, free[other], names) for other in heads if other != place)
        return beside or any(not _may_spell(column, free[other]) for other in phones)

    if given is not None:
        others = [place for place, group in heads.items() if given not in group]
        return [[given]], [place for place in others if place in filled and _is_short(free[place])]
    labels = [place for place in heads if place in filled and is_label(place)]
    texts = [group for place, group in heads.items() if place not in labels]
    texts = [group for group in texts if not all(_all(_CODE, free[place]) for place in group)]
    # Beside a raw and a normalised text, another is a translation or a note.
    return [g for g in texts if len(g) > 1] or texts or [[place] for place in phones[:1]], labels


def _are_one_text(first: _Cells, second: _Cells) -> bool:
    codes = any(_all(pattern, column) for pattern in (_CODE, _WHOLE) for column in (first, second))
    empty = not any(first) or not any(second)
    return _alike(first, second) and not (codes and not empty and first != second)


def _are_measures(values: _Cells) -> bool:
    """Return whether a column is numbers that are not all whole. A few cells may be faulty."""
    numbers = list(filter(_NUMBER.fullmatch, values))
    return 2 * len(numbers) > sum(map(bool, values)) and not _all(_WHOLE, numbers)


def _holds_phones(values: _Cells) -> bool:
    sample = values[:_SAMPLE]
    return 2 * sum(map(is_pronunciation, sample)) > len(sample) and not _all(_CODE, sample)


def _may_spell(values: _Cells, phones: _Cells) -> bool:
    """Return whether `values` may be the text of `phones`: as varied, and not far shorter."""
    varied = len(set(values)) > 0.8 * len(set(phones))
    long = 10 * sum(map(len, values)) > sum(map(len, phones))
    return varied and long and not (_all(_CODE, values) or _all(_WHOLE, values))


def _look_like_names(values: _Cells, others: _Cells) -> bool:
    """Return whether `values` are short, and either repeat or are single words beside sentences."""
    if not _is_short(values):
        return False
    if _repeats(values) and len(set(values)) < len(set(others)):
        return True
    return max(map(_words, values)) == 1 and median(map(_words, others)) > 1


def _is_label(values: _Cells, texts: _Cells, names: _Cells) -> bool:
    """Return whether it is plain that `values` are no transcript beside `texts`."""
    if (coded := _all(_CODE, values)) != _all(_CODE, texts):
        return coded
    if not _look_like_names(values, texts) or _look_like_names(texts, values):
        return False
    # With one word a clip, the column with fewer values can be the words, said by many speakers.
    if all(_words(text) <= 1 for text in texts):
        numbered = all(map(str.isdecimal, texts)) and set(texts) != set("0123456789")
        folders = [name.replace("\\", "/").split("/")[:-1] for name in names]
        return not (
            numbered or all(text in parts for text, parts in zip(texts, folders, strict=True))
        )
    return True


def _speaker(labels: dict[int, _Cells], texts: _Cells, row: TableRow, source: str) -> int | None:
    """Return the column of labels that names speakers, if any. Raises `CorpusError` in doubt."""
    labels = {place: column for place, column in labels.items() if not _is_spare(column, texts)}
    languages = [place for place, column in labels.items() if _are_languages(column)]
    if languages and len(labels) > 1:  # alone, "bo" is a name and not Tibetan
        spoken = sorted(set(labels.pop(languages[-1])))
        if len(spoken) > 1:
            log.warning(f"{source} has the languages {first_few(spoken)}: all are data.language.")
    if len(labels) > 1 and any(len(set(column)) > 1 for column in labels.values()):
        raise _unclear("the speaker", list(labels), row, source)
    for place, column in labels.items():
        if nearly_all_differ(column) or _grows_with(column, texts) or _all(_NOTE, column):
            raise CorpusError(
                f"{source}, line {row.line}: column {place + 1} ({row.cell(place)[:40]!r}) would "
                f"make {len(set(column))} speakers of {len(column)} clips. "
                "Set data.speaker_column=none for one speaker, "
                f"or data.speaker_column={place + 1} if it does name them."
            )
    return next(iter(labels), None)


def _is_spare(values: _Cells, texts: _Cells) -> bool:
    """Return whether a column is plainly not names: one repeated note, dates or text lengths."""
    one_note = len(set(values)) == 1 and _all(_NOTE, values)
    return one_note or _all(_DATE, values) or _counts_text(values, texts)


def _counts_text(values: _Cells, texts: _Cells) -> bool:
    """Return whether most values are their text's length, in characters, bytes or words."""
    lengths = ((len(text), len(text.encode()), len(text.split())) for text in texts)
    same = sum(value in map(str, counts) for value, counts in zip(values, lengths, strict=True))
    return len(set(values)) > 1 and same > 0.7 * len(values)


def _grows_with(values: _Cells, texts: _Cells) -> bool:
    """Return whether whole numbers rise with their text's length, as a duration does."""
    pairs = zip(values, texts, strict=True)
    points = [(float(v.replace(",", ".")), len(text)) for v, text in pairs if _WHOLE.fullmatch(v)]
    if len(points) < _ROWS_TO_CORRELATE:
        return False
    numbers, lengths = zip(*points, strict=True)
    varied = len(set(numbers)) > 2 and len(set(lengths)) > 2
    return varied and correlation(numbers, lengths) > _GROWS_WITH_TEXT


@cache
def _language_codes() -> set[str]:
    from babel import Locale

    names = {str(code): name for code, name in Locale("en").languages.items()}
    common = {"jp", "kr", "cn", "sp", "yue", "cmn", "eng", "und"}
    return {*common, *(code for code in names if len(code) == 2), *map(str.lower, names.values())}


def _are_languages(values: _Cells) -> bool:
    return all(re.split("[-_]", value.lower())[0] in _language_codes() for value in set(values))


def _unclear(role: str, places: Sequence[int], row: TableRow, source: str) -> CorpusError:
    cells = " and ".join(repr(row.cell(place)[:40]) for place in places)
    layouts = (
        ", or data.layout to ljspeech (id|raw|normalised), piper (id|speaker|text) or filelist "
        "(path|text|speaker)"
    )
    return CorpusError(
        f"{source}, line {row.line}: cannot tell which of {cells} is {role}. The columns are "
        f"{listed(row)}. Set data.text_column and data.speaker_column (or none) to their numbers"
        f"{layouts if len(row.cells) == 3 else ''}."
    )


def _named(found: Columns, row: TableRow) -> Columns:
    """Return `found` with a name for the log: a known layout's, or else the list of its roles."""
    paths = row.cell(found.audio).lower().endswith(AUDIO_SUFFIXES)
    for layout in (PLAIN, *map(LAYOUTS.__getitem__, ("vits" if paths else "piper", *LAYOUTS))):
        if replace(layout, name="") == found:
            return layout
    roles = {found.audio: "id", found.speaker: "speaker", found.texts[0]: "text"}
    return replace(found, name="|".join(roles.get(i, "unused") for i in range(found.width)))
