"""English dates, years and times of day."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.normalization import numbers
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

RULES = Rules()

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NAMES = {
    case(name): month
    for month in MONTHS
    for name in (month, month[:3], month[: 4 if month == "September" else 3])
    for case in (str.title, str.upper, str.lower)
}
_MONTH = rf"(?P<month>{either(*_MONTH_NAMES)}){END}"
_DAY = rf"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?{END}(?![:.,]\d{{1,3}}\b|%)"
_SHORT_DAYS = table(
    "Mon Monday, Tue Tuesday, Tues Tuesday, Wed Wednesday, Thu Thursday, Thur Thursday, "
    "Thurs Thursday, Fri Friday, Sat Saturday, Sun Sunday"
)
_SHORT_MONTHS = {name: month for name, month in _MONTH_NAMES.items() if name.istitle()}
DAY_OR_MONTH = rf"\b(?:{either(*DAYS, *_SHORT_DAYS, *_SHORT_MONTHS)})\b"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_HALF_OF_DAY = rf" ?(?P<half>[AaPp])(?:\. ?[Mm]|[Mm]){END}"


def _day(text: str, language: str) -> str:
    return numbers.ordinal(text.rstrip("stndrh"), language)


def date(day: str, month: str, year: str, language: str) -> str | None:
    """Spell a date whose parts are digits or empty. Return None if no calendar has it."""
    if not (1 <= int(month or 1) <= 12 and 1 <= int(day or 1) <= 31):
        return None
    name, nth = month and MONTHS[int(month) - 1], day and _day(day, language)
    american = numbers.is_american(language) or not (name and nth)
    said = f"{name} {nth}" if american else f"the {nth} of {name}"
    return _with_year(said.strip(), day, year, language)


def _with_year(said: str, day: str, year: str, language: str) -> str:
    """Add the year, if there is one, to a spoken date. A pause parts it from a day."""
    return f"{said}{',' if day else ''} {numbers.year(year, language)}" if year else said


def _is_a_verb(match: Match) -> bool:
    """Return whether the month is a verb, as in "5 may be enough" or "they march 20 miles"."""
    dated = re.search(r"\d(?:st|nd|rd|th)", match[0]) or re.match(r",? \d{4}\b", text_after(match))
    return match["month"] in ("may", "march", "mar") and not dated


@RULES.add(
    r"(?P<date>\d{4}-\d\d-\d\d|\d{8}(?=T))(?:[Tt]| (?=\d\d:))"
    r"(?P<time>\d\d:\d\d(?::\d\d)?|\d{6}|\d{4})"
    r"(?:[.,](?P<fraction>\d+))?(?P<zone>[Zz]|[-+−]\d\d(?::?\d\d)?)?" + END
)
def _timestamp(match: Match, language: str) -> str | None:
    day, time = (re.sub(r"\D", "", match[part]) for part in ("date", "time"))
    if not (said := date(day[6:], day[4:6], day[:4], language)):
        return None
    said += f", at {_clock(time[:2], time[2:4], time[4:], language, match['fraction'] or '')}"
    if zone := match["zone"]:
        hours, minutes = int(zone[1:3] or 0), int(zone[3:].lstrip(":") or 0)
        offset = [numbers.in_words(number, language) for number in (hours, minutes) if number]
        sign = "plus" if zone[0] == "+" else "minus"
        said += f" U T C {sign} {' '.join(offset)}" if offset else " U T C"
    return said


def _joined_date(match: Match, language: str) -> str | None:
    """Read a date that has a month's name and no spaces, such as "08JAN2020" or "Mar-08"."""
    day, year = (match.groupdict().get(part, "") for part in ("day", "year"))
    month = str(MONTHS.index(_MONTH_NAMES[match["month"]]) + 1)
    # The order in which it is written, whatever the accent.
    day_first = day and match.start("day") == match.start()
    said = date(day, month, "", "en-gb" if day_first else "en-us")
    if said and word_before(match).lower() == "the":
        said = said.removeprefix("the ")
    return said and _with_year(said, day, year, language)


_ANY_MONTH = _MONTH.removesuffix(END)
for _pattern in (
    rf"(?P<day>\d\d?)(?P<mark>[-/.]?){_ANY_MONTH}(?P=mark){_YEAR}",
    rf"{_ANY_MONTH}(?P<mark>[-/.])(?P<day>\d\d?)(?P=mark){_YEAR}",
    rf"(?P<year>\d{{4}})(?P<mark>[-/.]){_ANY_MONTH}(?P=mark)(?P<day>\d\d?)",
    rf"{_ANY_MONTH}[-/](?P<year>\d{{4}})",
    rf"{_ANY_MONTH}-(?P<day>\d\d?)",
    rf"(?P<day>\d\d?)-{_ANY_MONTH}(?! \d)",
):
    RULES.add(_pattern + END)(_joined_date)


@RULES.add(r"(\d{4})([-/])(\d\d?)\2(\d\d?)(?![-/]?\d)")
def _iso_date(match: Match, language: str) -> str | None:
    return date(match[4], match[3], match[1], language)


@RULES.add(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<=/)\d\d)(?![-/.]?\d)")
def _numeric_date(match: Match, language: str) -> str | None:
    day, month = match[1], match[3]
    if numbers.is_american(language) and match[2] != ".":
        day, month = month, day
    return date(day, month, match[4], language) or date(month, day, match[4], language)


@RULES.add(rf"{_MONTH}\.? (?P<day>{_DAY})(?: ?[-–] ?(?P<last>{_DAY}))?")
def _month_and_day(match: Match, language: str) -> str | None:
    if match["month"].title() in MONTHS and match[0].startswith(match["month"] + "."):
        return None  # a sentence ends with the month
    if _is_a_verb(match) or text_after(match).startswith(" times"):
        return None
    days = (_day(day, language) for day in match.group("day", "last") if day)
    return f"{_MONTH_NAMES[match['month']]} {' to '.join(days)}"


@RULES.add(rf"(?P<day>{_DAY})(?:[-–](?P<last>{_DAY}))? (?:of )?{_MONTH}")
def _day_and_month(match: Match, language: str) -> tuple[str, Dot] | None:
    if _is_a_verb(match):
        return None
    days = (_day(day, language) for day in match.group("day", "last") if day)
    article = "" if word_before(match).lower() == "the" else "the "
    month = _MONTH_NAMES[match["month"]]
    dot = Dot.ALWAYS if len(match["month"]) == len(month) else Dot.BEFORE_CAPITAL
    return f"{article}{' to the '.join(days)} of {month}", dot


@RULES.add(rf"{_MONTH}(?=\.? \d{{4}}{END})")
def _month_and_year(match: Match, language: str) -> tuple[str, Dot] | None:
    return None if match[0].title() in MONTHS else (_MONTH_NAMES[match[0]], Dot.NEVER)


@RULES.add(rf"({either(*_SHORT_DAYS)})(?=\.?,? (?:\d\d?(?:st|nd|rd|th)? )?{_MONTH})")
def _weekday(match: Match, language: str) -> tuple[str, Dot]:
    return _SHORT_DAYS[match[0]], Dot.NEVER


@RULES.add(rf"(?:{either(*_SHORT_DAYS, *_SHORT_MONTHS)}){END}")
def _in_a_range(match: Match, language: str) -> tuple[str, Dot] | None:
    """Read a short name of a day or a month at either end of a range, as in "Mon-Fri"."""
    first = re.match(rf"\.?(?: ?[-–] ?| to ){DAY_OR_MONTH}", text_after(match))
    last = re.search(rf"{DAY_OR_MONTH}\.?(?: ?[-–] ?| to )$", text_before(match))
    name = (_SHORT_DAYS | _SHORT_MONTHS)[match[0]]
    dot = Dot.ALWAYS if name == match[0] else Dot.BEFORE_CAPITAL
    return (name, dot) if first or last else None


@RULES.add(rf"(?P<hour>1[0-2]|0?[1-9])(?:[:.](?P<minute>[0-5]\d))?{_HALF_OF_DAY}")
def _twelve_hour_time(match: Match, language: str) -> tuple[str, Dot]:
    hour, minute = numbers.in_words(int(match["hour"]), language), match["minute"] or "00"
    past = "" if minute == "00" else numbers.minutes(minute, language)
    # "At 3 p.m. Monday" and "at 3 p.m. EST" go on.
    goes_on = re.match(
        rf"\. (?:{either(*DAYS, 'Eastern', 'Pacific')}|[A-Z]{{2}})", text_after(match)
    )
    dot = Dot.NEVER if goes_on else Dot.BEFORE_CAPITAL
    return f"{hour} {past} {match['half'].upper()} M", dot


@RULES.add(r"(2[0-4]|[01]?\d):([0-5]\d)(?::([0-5]\d))?(?!:?\d)( o'clock)?")
def _time(match: Match, language: str) -> str:
    return _clock(match[1], match[2], match[3] or "", language)


def _clock(hour: str, minute: str, second: str, language: str, fraction: str = "") -> str:
    on_the_hour = "o'clock" if 1 <= int(hour) <= 12 else "hundred"
    past = on_the_hour if minute == "00" else numbers.minutes(minute, language)
    seconds = f"{int(second or 0)}.{fraction}".rstrip("0").rstrip(".")
    said = f"{numbers.in_words(int(hour), language)} {past}"
    if seconds != "0":
        said += f" and {numbers.with_unit(seconds, 'second', language)}"
    return said
