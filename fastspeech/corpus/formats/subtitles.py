"""Reading SRT, WebVTT and SBV, and the timed transcripts that video sites and meetings save."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from fastspeech.corpus.formats.cue import Cue

_ARROW = re.compile(r"(?m)^[ \t]*[\d:]+([.,])\d+[ \t]*-+>[ \t]*\d")
# What pysubs2 would take for a part of the cue before: WebVTT's comments, and the names of cues.
_VTT_EXTRAS = re.compile(r"(?<=\n\n)(?:NOTE\b(?:.+\n?|\n)(?:.+\n?)*|(?!.*-->).+\n(?=.*-->))")
_WORD_TIME = re.compile(r"<[\d:.]+>|</?c(?:\.[^\s>]*)?>")
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^>]+)>|</v>")
_NOT_SAID = re.compile(r"(?m)</?[A-Za-z][^>]*>|\[[^\]]*\]|[♩-♬]|^\s*\([^)]*\)\s*$")
_TURN = re.compile(r"(?m)^\s*(?:-(?!\d)|>>)\s*")
_CLOCK = r"(?:\d{1,2}:)?\d{1,3}:[0-5]\d(?:[.,]\d{1,3}(?![\d:]))?"
_NAME = r"[^\W\d][\w.'’@()/&-]*(?:,? [\w.'’@()/&-]+){0,4}"
# A time at the start of a line, or after a speaker's name on a line with nothing else.
_STAMP = re.compile(
    rf"(?m)^[ \t]*(?:[\[(]?(?P<start>{_CLOCK})(?: *(?:,|-+>|[-–]) *(?P<end>{_CLOCK}))?"
    rf"(?:[\])]|(?=\s|\Z))(?:[ \t]*[-–:](?= ))?"
    rf"|(?:\[(?P<bracketed>[^\]\n]{{1,60}})\] |(?P<name>{_NAME})(?: {{2,}}|\t| (?=\()))"
    rf"\(?(?P<after>{_CLOCK})\)?:?[ \t]*$)"
)
_NAMED = re.compile(rf"(?m)^(?:>> *|- *)?({_NAME}): +(?=\S)")
_ROLLING_SHARE = 0.3  # of the cues with several lines
_FEWEST_TURNS = 2


class _Caption(NamedTuple):
    """A subtitle as the file has it, with its line breaks and tags."""

    start: float  # seconds
    end: float
    lines: list[str]


def read_subtitles(text: str) -> list[Cue] | None:
    """Return the cues of a text with times, or None if it has no times."""
    if arrow := _ARROW.search(text):
        captions = _subtitles(text, "srt" if arrow[1] == "," else "vtt")
    elif not (captions := _stamped(text)):
        return None
    cues = _with_named_speakers(list(_by_voice(list(_unrolled(captions)))))
    said = (" ".join(_TURN.sub("", cue.text).split()) for cue in cues)
    return [replace(cue, text=text) for cue, text in zip(cues, said, strict=True) if text]


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _subtitles(text: str, kind: str) -> list[_Caption]:
    import pysubs2

    text = _WORD_TIME.sub("", _VTT_EXTRAS.sub("", text) if kind == "vtt" else text)
    # In the file's order, which is surer than its times.
    events = pysubs2.SSAFile.from_string(text, kind, keep_html_tags=True)
    return [
        _Caption(event.start / 1000, event.end / 1000, _lines(event.plaintext)) for event in events
    ]


def _seconds(clock: str) -> float:
    parts = reversed(clock.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts))


def _stamped(text: str) -> list[_Caption]:
    """Return the captions of a transcript with time stamps.

    Returns none for prose, in which a line may happen to start with a time of day.
    """
    if len(stamps := list(_STAMP.finditer(text))) < 2:
        return []
    starts = [_seconds(stamp["start"] or stamp["after"]) for stamp in stamps]
    alone = sum(not text[stamp.end() :].partition("\n")[0].strip() for stamp in stamps[:20])
    regular = 2 * alone > len(stamps[:20]) or 4 * len(stamps) >= max(len(_lines(text)), 12)
    rising = sum(a <= b for a, b in pairwise(starts)) >= 0.9 * (len(starts) - 1)
    if not (regular and rising):
        return []
    captions = [_Caption(0.0, starts[0], _lines(text[: stamps[0].start()]))]
    stops = [stamp.start() for stamp in stamps[1:]] + [len(text)]
    ends = starts[1:] + starts[-1:]
    for stamp, start, until, stop in zip(stamps, starts, ends, stops, strict=True):
        name = stamp["bracketed"] or stamp["name"]
        said = (f"<v {name}>" if name else "") + text[stamp.end() : stop].lstrip()
        captions.append(
            _Caption(start, _seconds(stamp["end"]) if stamp["end"] else until, _lines(said))
        )
    return captions


def _unrolled(captions: Sequence[_Caption]) -> Iterator[_Caption]:
    """Drop the lines that automatic captions repeat from the caption before, as they roll up."""
    pairs = list(pairwise([_Caption(-1.0, -1.0, []), *captions]))
    several = [_repeated(*pair) > 0 for pair in pairs if len(pair[1].lines) > 1]
    rolls = sum(several) >= max(_ROLLING_SHARE * len(several), _FEWEST_TURNS)
    for before, caption in pairs:
        if caption != before:  # a stream repeats a cue in each segment that it reaches into
            yield caption._replace(
                lines=caption.lines[_repeated(before, caption) if rolls else 0 :]
            )


def _repeated(before: _Caption, caption: _Caption) -> int:
    """Return how many of a caption's first lines were already on screen. Of several, one is new."""
    most = min(max(len(caption.lines) - 1, 1), len(before.lines))
    return next((n for n in range(most, 0, -1) if caption.lines[:n] == before.lines[-n:]), 0)


def _by_voice(captions: Sequence[_Caption]) -> Iterator[Cue]:
    """Split captions into cues at WebVTT's voice tags, and drop what is not said.

    Some files open a tag only where the speaker changes. But if one name is given again and again,
    and no other, then the captions without it are someone else's.
    """
    names = Counter(
        name for caption in captions for name in _VOICE.findall("\n".join(caption.lines)) if name
    )
    carries_on, speaker = len(names) > 1 or names.total() == 1, ""
    for caption in captions:
        speaker = speaker if carries_on else ""
        for place, span in enumerate(_VOICE.split("\n".join(caption.lines))):
            if place % 2:
                speaker = (span or "").strip()
            elif (said := html.unescape(_NOT_SAID.sub("", span))).strip():
                yield Cue(said.strip(), caption.start, caption.end, speaker)


def _with_named_speakers(cues: list[Cue]) -> list[Cue]:
    """Take "Name: " for a speaker if most cues start so, or if the name alone is in capitals."""
    if any(cue.speaker for cue in cues):
        return cues
    names = Counter(found[1] for cue in cues if (found := _NAMED.match(cue.text)))
    names_recur = 2 * names.total() >= len(cues) and len(names) < names.total()
    shouted = 2 * sum(cue.text.isupper() for cue in cues) > len(cues)
    named, speaker = [], ""
    for cue in cues:
        start = 0
        for found in _NAMED.finditer(cue.text):
            in_capitals = found[1].isupper() and len(found[1]) > 2 and not shouted
            if in_capitals or (names_recur and found[1] in names):
                text = cue.text[start : found.start()]
                named.append(replace(cue, text=text, speaker=speaker))
                start, speaker = found.end(), found[1]
        named.append(replace(cue, text=cue.text[start:], speaker=speaker))
    return [cue for cue in named if cue.text.strip()]
