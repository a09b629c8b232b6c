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
_IN_OR_FOR = re.compile(r"(?i)\b(?:in|for) $")


@RULES.add(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?(?!:?\d| ?[AaPp]\.?[Mm]\b)")
def _duration(match: Match, language: str) -> str | None:
    before, parts = text_before(match), [int(part) for part in match.groups() if part]
    has_hours = len(parts) == 3
    hinted = _AFTER_A_LENGTH.match(text_after(match)) or (has_hours and _IN_OR_FOR.search(before))
    cued = _BEFORE_A_LENGTH.search(before) or (hinted and not _BEFORE_A_CLOCK.search(before))
    if not (cued or (has_hours and parts[0] > 24)):
        return None
    units = ("hour", "minute", "second")[-len(parts) :]
    amounts = zip(parts, units, strict=True)
    said = [numbers.with_unit(str(part), unit, language) for part, unit in amounts if part]
    return " ".join(said) or "zero seconds"
