"""German ordinals, dates, years and times. eSpeak NG reads "3." as "drei"."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.rules.numbers import in_words
from fastspeech.text.rules.rule import END, Match, Rules, either, text_after, word_before

RULES = Rules()

_MONTHS = (
    *("Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "September"),
    *("Oktober", "November", "Dezember"),
)
_OBLIQUE = re.compile(r"(?i)am|im|vom|zum|zur|beim|dem|den|des|ab|bis|seit|(?:[msd]?ein|ihr)e[mn]")
_PREPOSITION_AND_DER = re.compile(r"(?i)\b(?:in|an|auf|bei|mit|nach|seit|von|vor|zu|aus) der $")


def _ending(match: Match) -> str | None:
    """What the word before an ordinal adds to "dritte", if it is one that announces an ordinal."""
    before, start = word_before(match), match.start()
    if _OBLIQUE.fullmatch(before) or _PREPOSITION_AND_DER.search(
        match.string, max(start - 10, 0), start
    ):
        return "n"
    return "" if re.fullmatch(r"(?i)der|die|das|ins|jede[rs]?|[msd]?eine|ihre", before) else None


def _nth(number: str, ending: str | None) -> str:
    return in_words(int(number), "de", "ordinal") + ("r" if ending is None else ending)


@RULES.add(r"(3[01]|[12]\d|0?[1-9])\. ?(1[0-2]|0?[1-9])\. ?(\d{4})(?!\d)")
def _date(match: Match, language: str) -> str:
    year = in_words(int(match[3]), "de", "year")
    return f"{_nth(match[1], _ending(match))} {_MONTHS[int(match[2]) - 1]} {year}"


@RULES.add(r"\d{1,3}(?=\.\s[^\W\d])")
def _ordinal(match: Match, language: str) -> tuple[str, Dot] | None:
    ending, after = _ending(match), text_after(match)[2:]
    named = re.match(rf"(?:{either(*_MONTHS, 'Jahrhundert')}){END}", after)
    if ending is None and not named and not after[0].islower():
        return None  # a number that ends its sentence
    return _nth(match[0], ending), Dot.NEVER


@RULES.add(r"(2[0-4]|[01]?\d)(?::([0-5]\d)(?!:?\d)(?: Uhr\b)?|(?:\.([0-5]\d))? Uhr\b)")
def _time(match: Match, language: str) -> str:
    hour, minute = int(match[1]), int(match[2] or match[3] or 0)
    return f"{'ein' if hour == 1 else hour} Uhr {minute or ''}"


@RULES.add(rf"(1[1-9]\d\d|[1-9]0(?=er))(ern?)?{END}(?![.,]\d| ?[€$£%])")
def _year(match: Match, language: str) -> str:
    return in_words(int(match[1]), "de", "year") + (match[2] or "")
