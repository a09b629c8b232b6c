"""English dates, years and times of day."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.rules import numbers
from fastspeech.text.rules.rule import END, Match, Rules, either, text_after, word_before

RULES = Rules()

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NAMES = {name: month for month in MONTHS for name in (month, month[:3], month.upper())}
_MONTH_NAMES["Sept"] = "September"
_MONTH = rf"(?P<month>{either(*_MONTH_NAMES)}){END}"
_DAY = rf"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?{END}(?![:.,]\d{{1,3}}\b|%)"
_SHORT_DAYS = {short: day for day in DAYS for short in (day[:3], day[:4], day[:5]) if short != day}
_HALF_OF_DAY = rf" ?(?P<half>[AaPp])(?:\. ?[Mm]|[Mm]){END}"


def _day(text: str, language: str) -> str:
    return numbers.ordinal(text.rstrip("stndrh"), language)


def date(day: str, month: str, year: str, language: str) -> str | None:
    """From digits, where any part may be empty. None if no calendar has this date."""
    if not (1 <= int(month or 1) <= 12 and 1 <= int(day or 1) <= 31):
        return None
    name, nth = month and MONTHS[int(month) - 1], day and _day(day, language)
    american = numbers.is_american(language) or not (name and nth)
    said = f"{name} {nth}" if american else f"the {nth} of {name}"
    return f"{said.strip()}{',' * bool(day and year)} {year and numbers.year(year, language)}"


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
    if match["month"] in (*MONTHS, "MAY") and match[0].startswith(match["month"] + "."):
        return None  # a sentence ends with the month
    days = (_day(day, language) for day in match.group("day", "last") if day)
    return f"{_MONTH_NAMES[match['month']]} {' to '.join(days)}"


@RULES.add(rf"(?P<day>{_DAY})(?:[-–](?P<last>{_DAY}))? (?:of )?{_MONTH}")
def _day_and_month(match: Match, language: str) -> tuple[str, Dot]:
    days = (_day(day, language) for day in match.group("day", "last") if day)
    article = "" if word_before(match).lower() == "the" else "the "
    month = _MONTH_NAMES[match["month"]]
    dot = Dot.ALWAYS if len(match["month"]) == len(month) else Dot.BEFORE_CAPITAL
    return f"{article}{' to the '.join(days)} of {month}", dot


@RULES.add(rf"{_MONTH}(?=\.? \d{{4}}{END})")
def _month_and_year(match: Match, language: str) -> tuple[str, Dot] | None:
    return None if match[0] in MONTHS else (_MONTH_NAMES[match[0]], Dot.NEVER)


@RULES.add(rf"({either(*_SHORT_DAYS)})(?=\.?,? (?:\d\d?(?:st|nd|rd|th)? )?{_MONTH})")
def _weekday(match: Match, language: str) -> tuple[str, Dot]:
    return _SHORT_DAYS[match[0]], Dot.NEVER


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
    hour, second = int(match[1]), int(match[3] or 0)
    on_the_hour = "o'clock" if 1 <= hour <= 12 else "hundred"
    past = on_the_hour if match[2] == "00" else numbers.minutes(match[2], language)
    seconds = f"and {numbers.in_words(second, language)} second{'s' * (second > 1)}"
    return f"{numbers.in_words(hour, language)} {past} {seconds if second else ''}"


@RULES.add(rf"([12]\d\d0|[1-9]0)'?s{END}")
def _decade(match: Match, language: str) -> str:
    return numbers.plural(numbers.year(match[1], language))
