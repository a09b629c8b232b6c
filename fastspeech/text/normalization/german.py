"""German ordinals, dates, years and times. eSpeak NG reads "3." as "drei"."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.normalization.headings import HEADING
from fastspeech.text.normalization.monarchs import MONARCHS, QUEENS
from fastspeech.text.normalization.numbers import in_words
from fastspeech.text.normalization.roman import NUMERAL, is_chapter_number, value
from fastspeech.text.normalization.roman_multilingual import is_numeral
from fastspeech.text.normalization.rule import (
    END,
    Match,
    Rules,
    either,
    text_after,
    text_before,
    word_before,
)

RULES = Rules()

_MONTHS = (
    *("Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "September"),
    *("Oktober", "November", "Dezember"),
)
_OBLIQUE = re.compile(r"(?i)am|im|vom|zum|zur|beim|dem|den|des|ab|bis|seit|(?:[msd]?ein|ihr)e[mn]")
_PREPOSITION_AND_DER = re.compile(r"(?i)\b(?:in|an|auf|bei|mit|nach|seit|von|vor|zu|aus) der $")


def _ending(match: Match) -> str | None:
    """Return the case ending that the previous word gives an ordinal: "n" for "am dritten".

    Returns None if that word announces no ordinal.
    """
    before, start = word_before(match), match.start()
    dative = _PREPOSITION_AND_DER.search(match.string, max(start - 10, 0), start)
    if dative or _OBLIQUE.fullmatch(before):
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


@RULES.add(rf"({NUMERAL})(?=\.)")
def _roman_ordinal(match: Match, language: str) -> tuple[str, Dot] | None:
    """Read "im XIX. Jahrhundert", or a numeral in the case of its name: "unter Karl V."."""
    before_heading = re.match(r"\. (?:Kapitel|Teil|Buch|Akt)", text_after(match))
    if is_chapter_number(match) and not before_heading:
        return None
    name, number = word_before(match), str(value(match[1]))
    monarch, ending = re.fullmatch(f"(?:{MONARCHS})(s?)", name), _ending(match)
    if not match[1].isupper() or not (is_numeral(match) or (monarch and int(number) < 30)):
        return None
    if ending is not None or not name.istitle():
        return _nth(number, ending), Dot.NEVER
    if HEADING.fullmatch(name):
        return None
    before, queen = text_before(match), bool(re.match(QUEENS, name))
    governs = r"(?i:\b(?:{})) (?:[A-ZÄÖÜ]\w+ )+$".format
    if (monarch and monarch[1]) or re.search(governs("des|wegen"), before):
        article, ending = "der" if queen else "des", "n"
    elif re.search(governs("von|mit|unter|bei|nach|zu|seit|vor|aus"), before):
        article, ending = "der" if queen else "dem", "n"
    elif re.search(governs("für|gegen|durch|ohne|um|über"), before) and not queen:
        article, ending = "den", "n"
    else:
        article, ending = "die" if queen else "der", ""
    return f"{article} {_nth(number, ending).capitalize()}", Dot.BEFORE_CAPITAL


@RULES.add(r"(2[0-4]|[01]?\d)(?::([0-5]\d)(?!:?\d)(?: Uhr\b)?|(?:\.([0-5]\d))? Uhr\b)")
def _time(match: Match, language: str) -> str:
    hour, minute = int(match[1]), int(match[2] or match[3] or 0)
    return f"{'ein' if hour == 1 else hour} Uhr {minute or ''}"


@RULES.add(rf"(1[1-9]\d\d|[1-9]0(?=er))(ern?)?{END}(?![.,]\d| ?[€$£%])")
def _year(match: Match, language: str) -> str:
    return in_words(int(match[1]), "de", "year") + (match[2] or "")
