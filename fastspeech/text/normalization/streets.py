"""English street addresses."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.dates import DAY_OR_MONTH
from fastspeech.text.normalization.rule import (
    END,
    Match,
    Rules,
    either,
    table,
    text_after,
    text_before,
    word_before,
)
from fastspeech.text.pauses import OPENER

RULES = Rules()

_STREET_TYPES = table(
    "St street, Dr drive, Ave avenue, Av avenue, Blvd boulevard, Rd road, Hwy highway, Ln lane, "
    "Ct court, Pl place, Pkwy parkway, Sq square, Ter terrace, Terr terrace, Cir circle, "
    "Trl trail, Fwy freeway, Expy expressway, Tpke turnpike, Rte route, Cres crescent, Aly alley, "
    "Plz plaza, Hts heights, Gdns gardens, Jct junction"
)
_UNIT_TYPES = table(
    "Apt apartment, Ste suite, Bldg building, Rm room, Fl floor, Rte route, Rt route"
)
_DIRECTIONS = table(
    "N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest"
)
_STREET_TYPE = rf"(?i:{either(*_STREET_TYPES, *_STREET_TYPES.values(), 'way', 'broadway')})\b"
_NAME = r"(?:[A-Z][\w']*\.?|\d+(?:st|nd|rd|th))"
_DIRECTION = either(*_DIRECTIONS)
_AFTER_A_HOUSE = re.compile(
    rf"(?<!\b[Ii]n )\b\d+[A-Z]? (?![AP]\.?M\b|{DAY_OR_MONTH})(?:{_NAME} ){{1,4}}$"
)
_MORE_ADDRESS = re.compile(rf"(?:{_DIRECTION}|{either(*_UNIT_TYPES, 'Suite', 'Unit')})\b")
_AFTER_A_STREET = re.compile(rf"\b{_NAME} (?=[A-Z]){_STREET_TYPE}\.?,? $")


@RULES.add(
    rf"(?:(\d{{1,5}}) )?({_DIRECTION})"
    rf"(?=\.? (?:{_NAME} ){{0,3}}(?=[A-Z]){_STREET_TYPE}|\.? Main\b(?! [a-z]))"
)
def _direction(match: Match, language: str) -> tuple[str, Dot] | None:
    """Read a compass point before a street, as in "200 W Pine St", but not in "John W. Lane"."""
    if not match[1] and not re.search(r"(?:^|\b[a-z]+ |[\n,] ?)$", text_before(match)):
        return None
    if re.match(r" (?:LED|USB|AC|DC)\b", text_after(match)):
        return None
    if re.match(rf"\.? (?!Broadway){_STREET_TYPE}(?! [\dA-Z])", text_after(match)):  # "K Street"
        return f"{numbers.cardinal(match[1] or '', language)} {match[2]}", Dot.BEFORE_OPENER
    house = numbers.in_pairs if len(match[1] or "") == 4 else numbers.cardinal
    return f"{house(match[1] or '', language)} {_DIRECTIONS[match[2]]}", Dot.NEVER


@RULES.add(rf"({_DIRECTION}){END}(?!'|\.\w)")
def _direction_after_a_street(match: Match, language: str) -> tuple[str, Dot] | None:
    named = _AFTER_A_STREET.search(text_before(match))
    return (_DIRECTIONS[match[1]], Dot.BEFORE_CAPITAL) if named else None


@RULES.add(rf"(?:{either(*_UNIT_TYPES)}|APT|apt|STE|BLDG)(?=\.? #?(?:\d|[A-Z]\d*\b))")
def _unit_type(match: Match, language: str) -> tuple[str, Dot]:
    return _UNIT_TYPES[match[0].title()], Dot.NEVER


@RULES.add(rf"(?:{either(*_STREET_TYPES, *map(str.upper, _STREET_TYPES))}){END}")
def _street_type(match: Match, language: str) -> tuple[str, Dot] | None:
    """Read "St", "Dr" and the like after a name and before none, as in "Baker St. is long"."""
    name, after = word_before(match), text_after(match).lstrip(". ")
    numbered = _AFTER_A_HOUSE.search(text_before(match))
    if not (name[:1].isupper() or name[:1].isdigit()) or OPENER.match(name):
        return None
    if match[0].isupper() and not (numbered and name.isupper()):  # "a chest CT"
        return None
    name_follows = after[:1].isupper() and not (OPENER.match(after) or _MORE_ADDRESS.match(after))
    if match[0] in ("St", "Dr", "Ter") and name_follows and not numbered:  # a part of a name
        return None
    return _STREET_TYPES[match[0].title()], Dot.BEFORE_OPENER if numbered else Dot.BEFORE_CAPITAL
