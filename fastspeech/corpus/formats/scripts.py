"""A recording's text: prose, subtitles, Audacity's labels or a TextGrid, told by what it holds."""

import logging
import re
from itertools import islice
from pathlib import Path

from praatio.utilities import errors, textgrid_io

from fastspeech.common.listing import first_few
from fastspeech.corpus.formats.cue import Cue
from fastspeech.corpus.formats.subtitles import read_subtitles
from fastspeech.corpus.formats.textgrid import SILENCES, UNKNOWN, WORD_TIER
from fastspeech.corpus.limits import read_text
from fastspeech.errors import CorpusError
from fastspeech.text.decoding import numbered_lines, split_lines

log = logging.getLogger(__name__)

MAX_BYTES = 64_000_000
_LINE = re.compile(r"(?m)^([^\S\n]*\S.*)\n(?=\s*(\S.*))")
_TITLE_LINES, _TITLE_LENGTHS = 5, (45, 20)  # without a full stop, and with one
_RAGGED = 20  # characters
_SECONDS = r'"?(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"?'
_LABEL = re.compile(
    rf'\s*{_SECONDS}(?:\s+|;|,(?="?\d+\.)){_SECONDS}(?:(?:\s+|[;,])("?)(.*?)\3)?\s*'
)
_SENTENCE_TIER = re.compile(r"(?i)(?:(.*) - )?(?:sentence|utterance|phrase|text|transcript)\w*")
_PHONE_TIER = re.compile(r"(?i)(?:.* - )?(?:phone|segment|syllable)\w*")


def read_cues(path: Path, encoding: str | None = None) -> list[Cue]:
    text = "\n".join(split_lines(read_text(path, MAX_BYTES, encoding)))
    if (header := text.find('File type = "ooTextFile', 0, 1000)) >= 0:
        return _intervals(re.sub(r"\n{3,}", "\n\n", text[header:]), path)
    if (cues := read_subtitles(text)) is not None:
        return cues
    if text.strip() and path.suffix.lower() in (".srt", ".vtt", ".textgrid"):
        raise CorpusError(f"{path} has no times. Export it again, or name it .txt if it is prose.")
    return _labels(text, path) or _prose(text)


def _prose(text: str) -> list[Cue]:
    """A title is the short lines at the top that are no sentence, nor the start of one."""
    end = 0
    for line in islice(_LINE.finditer(text), _TITLE_LINES):
        is_sentence = bool(re.search(r"[.!?。！？]\W*$", line[1]))
        # Wrapping fills a line, so one far shorter than the next does not run on into it.
        runs_on = line[2][0].islower() and len(line[2]) < len(line[1]) + _RAGGED
        if len(line[1]) > _TITLE_LENGTHS[is_sentence] or runs_on or 4 * line.end() > len(text):
            break
        end = line.end()
    return [*[Cue(text[:end], is_title=True)] * bool(end), Cue(text[end:])]


def _labels(text: str, path: Path) -> list[Cue]:
    # A line that starts with a backslash gives the frequencies of the label above.
    lines = {n: _LABEL.fullmatch(s) for n, s in numbered_lines(text).items() if s[0] != "\\"}
    labels = [label for label in lines.values() if label]
    if 2 * len(labels) <= len(lines):
        return []
    if others := [number for number, label in lines.items() if not label]:
        log.warning(f"{path}: these lines are not labels, and are left out: {first_few(others)}")
    return _marked(
        [
            (float(label[1].replace(",", ".")), float(label[2].replace(",", ".")), label[4], "")
            for label in labels
        ]
    )


def _intervals(text: str, path: Path) -> list[Cue]:
    try:
        grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=False)
        tiers = {
            tier["name"]: [(float(start), float(end), s) for start, end, s in tier["entries"]]
            for tier in grid["tiers"]
            if tier["class"] == "IntervalTier" and tier["entries"]
        }
    except (errors.PraatioException, ValueError, LookupError) as error:
        raise CorpusError(f"{path} is not a whole TextGrid. Save it again from Praat.") from error
    for kind in (_SENTENCE_TIER, WORD_TIER):
        if speakers := {name: own[1] or "" for name in tiers if (own := kind.fullmatch(name))}:
            break
    else:  # as the Montreal Forced Aligner has it, a tier is a speaker
        names = [name for name in tiers if not _PHONE_TIER.fullmatch(name)]
        speakers = {name: name if names[1:] else "" for name in names}
    return _marked(
        [
            (start, end, said, speaker)
            for name, speaker in speakers.items()
            for start, end, said in tiers[name]
            if said.strip().lower() not in (*SILENCES, *UNKNOWN)
        ]
    )


def _marked(labels: list[tuple[float, float, str, str]]) -> list[Cue]:
    """Each label is a clip, unless they are of single words."""
    labels = sorted(label for label in labels if label[2])
    clips = 2 * sum(" " in said.strip() or end - start > 1 for start, end, said, _ in labels)
    return [
        Cue(said, start, end, speaker, clips > len(labels)) for start, end, said, speaker in labels
    ]
