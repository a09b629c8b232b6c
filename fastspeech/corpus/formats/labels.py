"""Labels as Audacity, TIMIT and HTK write them: a start, an end and a text on each line."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from fastspeech.common.listing import first_few
from fastspeech.corpus.formats.cue import Cue, marked_as_clips
from fastspeech.corpus.formats.table import unquoted
from fastspeech.text.decoding import numbered_lines

log = logging.getLogger(__name__)

_TIME = r'"?(\d{1,12}(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?)"?'
_LABEL = re.compile(rf'\s*{_TIME}(\s+|[;|]|,(?="?\d+\.)){_TIME}(?:(?:\s+|\2)(.*))?')
_IGNORED = re.compile(r"\\|```")  # the frequency range of an Audacity label, or a Markdown fence


class Label(NamedTuple):
    """One line that starts with two numbers. Their unit is for the caller to judge."""

    start: float
    end: float
    text: str
    written_times: str  # both numbers as the file spells them, end to end
    separator: str


def parse_labels(text: str) -> tuple[dict[int, Label], dict[int, str]]:
    """Return the labels, and the other lines that are not blank, both by line number."""
    labels, others = {}, {}
    for number, line in numbered_lines(text).items():
        if match := _LABEL.fullmatch(line):
            first, separator, second, words = match.groups("")
            start, end = (float(time.replace(",", ".")) for time in (first, second))
            labels[number] = Label(start, end, unquoted(words.strip()), first + second, separator)
        elif not _IGNORED.match(line):
            others[number] = line
    return labels, others


def read_labels(text: str, path: Path) -> list[Cue]:
    """Return the labels of a long recording, or nothing unless most lines are labels."""
    labels, others = parse_labels(text)
    if len(labels) <= len(others):
        return []
    if others:
        log.warning(f"{path}: these lines are not labels, and are left out: {first_few([*others])}")
    return marked_as_clips(Cue(label.text, label.start, label.end) for label in labels.values())
