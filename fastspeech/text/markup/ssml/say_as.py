"""The readings of SSML's `say-as` tag."""

import re

from fastspeech.common.languages import family
from fastspeech.text.document import Reading
from fastspeech.text.languages import CHARACTERS
from fastspeech.text.normalization import dates, electronic, identifiers, multilingual, numbers

_SPELLED = ("characters", "spell-out", "verbatim", "letters")
_AS_WRITTEN = ("time", "currency", "unit", "fraction", "address")  # the usual rules read these


def _date(text: str, order: str, language: str) -> str | None:
    """Spell a date whose parts are in the `order` given, such as "dmy", or return None."""
    parts = re.findall(r"\d+", text)
    order = re.sub(r"(.)\1+", r"\1", re.sub("[^dmy]", "", order.lower()))  # "dd.mm.yyyy" is "dmy"
    if len(parts) != len(order) or max(map(len, parts), default=9) > 4 or re.search("[A-Z]", text):
        return None
    given = dict(zip(order, parts, strict=True))
    return dates.date(given.get("d", ""), given.get("m", ""), given.get("y", ""), language)


def _in_english(kind: str, text: str, order: str, language: str) -> str | None:
    if kind in _SPELLED:
        return ", ".join(map(electronic.spell, text.split()))
    if kind in ("digits", "telephone") and not re.search(r"[^\W\d]", text):
        return identifiers.digit_groups(text)
    if kind in ("cardinal", "number") and re.fullmatch(r"-?\d[\d,]*(\.\d+)?", text):
        said = numbers.cardinal(text.lstrip("-"), language)
        return f"minus {said}" if text.startswith("-") else said
    if kind == "ordinal" and re.fullmatch(r"\d[\d,]{0,14}", text):
        return numbers.ordinal(text, language)
    return _date(text, order, language) if kind == "date" else None


def _in_another_language(kind: str, text: str, language: str) -> str | None:
    if kind in _SPELLED or (kind in ("digits", "telephone") and not re.search(r"[^\W\d]", text)):
        return ", ".join(" ".join(part) for part in re.findall(r"[^\W_]+", text))
    if kind == "ordinal" and re.fullmatch(r"\d{1,9}\.?", text):
        return multilingual.ordinal(int(text.rstrip(".")), language)
    return None


def say_as(kind: str, text: str, order: str, language: str) -> tuple[Reading, bool]:
    """Return the reading of `text` as a `kind`, and whether that kind could be honoured.

    If it could not, the reading leaves the text to the usual rules.
    """
    if family(language) == "en":
        said = _in_english(kind, text, order, language)
    else:
        said = _in_another_language(kind, text, language)
    if said:
        return Reading(0, said, raw=language == CHARACTERS), True
    by_default_rules = kind in (*_AS_WRITTEN, "cardinal", "number") or (
        kind == "date" and not order
    )
    return Reading(0, text, raw=True), by_default_rules
