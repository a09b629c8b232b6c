"""English lengths of time that are written like a time of day: "a timer for 1:30:00"."""

import re

from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.rule import Match, Rules, text_after, text_before

RULES = Rules()

_BEFORE_A_LENGTH = re.compile(
    r"(?i)\b(?:(?:timer|countdown|stopwatch)(?: is| was| set| for| to| of| shows?)*|took|takes?"
    r"|last(?:s|ed)|(?:duration|length|runtime|uptime|elapsed|remaining|time left)(?: of| is| was)?"
    r"|(?:time|record|pace|best) of|(?:finished|ran|won|completed?)(?: \w+){0,3} in):? $"
)
_AFTER_A_LENGTH = re.compile(r" (?:remaining|left|long|elapsed|to go|timer|countdown)\b(?! \w+ing)")
_BEFORE_A_CLOCK = re.compile(r"(?i)\b(?:at|by|until|till|since|before|after|from|alarm\b.*) $")
_LAST_HOUR = 24


@RULES.add(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?(?!:?\d| ?[AaPp]\.?[Mm]\b)")
def _duration(match: Match, language: str) -> str | None:
    before, parts = text_before(match), [int(part) for part in match.groups() if part]
    cued = _BEFORE_A_LENGTH.search(before) or (
        _AFTER_A_LENGTH.match(text_after(match)) and not _BEFORE_A_CLOCK.search(before)
    )
    if len(parts) == 3 and not cued:
        likely = re.search(r"(?i)\b(?:in|for) $", before) and not _BEFORE_A_CLOCK.search(before)
        if not (likely or parts[0] > _LAST_HOUR):
            return None
    elif not cued:
        return None
    units = ("hour", "minute", "second")[-len(parts) :]
    said = [
        f"{numbers.in_words(part, language)} {unit if part == 1 else numbers.plural(unit)}"
        for part, unit in zip(parts, units, strict=True)
        if part
    ]
    return " ".join(said) or "zero seconds"
