"""Names of numbers, dates, units and currencies from the Unicode CLDR (Babel and unicode-rbnf).

Each function returns None if the data lacks the language, or eSpeak NG cannot say the result.
"""

import datetime
import math
import re
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from fastspeech.common.languages import family
from fastspeech.text.normalization.rule import table
from fastspeech.text.writing_systems import can_say

if TYPE_CHECKING:  # most sentences need neither
    from babel import Locale
    from unicode_rbnf import RbnfEngine

_CODES = {"cmn": "zh", "hak": "zh"}
_UNITS = table(
    "°C celsius, °F fahrenheit, km kilometer, m meter, cm centimeter, mm millimeter, kg kilogram, "
    "g gram, mg milligram, ml milliliter, km/h kilometer-per-hour, m/s meter-per-second, "
    "m² square-meter, km² square-kilometer, m³ cubic-meter, min minute, ms millisecond, "
    "kW kilowatt, kWh kilowatt-hour, Hz hertz, kHz kilohertz, MHz megahertz, GHz gigahertz, "
    "MB megabyte, GB gigabyte, TB terabyte, ℃ celsius, ℉ fahrenheit, "
    "hPa hectopascal, kPa kilopascal, mbar millibar, μg microgram, l liter, L liter, W watt, "
    "V volt, kcal kilocalorie, ha hectare, cm² square-centimeter, cm³ cubic-centimeter"
)
# These too are known by their names, so that a number can agree with them.
_NAMED_UNITS = (
    "century decade year month week day hour second mile foot inch tonne pound ounce calorie "
    "percent degree"
)
_NAMED_CURRENCIES = ("CHF", "SEK", "UAH")
_COUNTS = (1, 2, 5, 1.5)  # between them they have every plural form
CURRENCIES = table("€ EUR, £ GBP, ¥ JPY, ₹ INR, ₽ RUB, $ USD")


def _code(language: str) -> str:
    return "yue" if "yue" in language.lower() else _CODES.get(family(language), family(language))


def _sayable(text: str, language: str) -> str | None:
    words = re.findall(r"[^\s\d.,/:-]+", text)
    return text if words and all(can_say(word, language) for word in words) else None


@cache
def _locale(language: str) -> "Locale | None":
    from babel import Locale, localedata

    return Locale(_code(language)) if localedata.exists(_code(language)) else None


@cache
def _speller(language: str) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    code = "no" if family(language) == "nb" else _code(language)
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


def cardinal(number: int, language: str, form: str = "") -> str | None:
    """Spell a number as in counting, or in a `form` such as "feminine" if the language has it."""
    if not (speller := _speller(language)):
        return None
    if not form:
        return speller.format_number(number).text
    rules = f"spellout-cardinal-{form}"
    if rules not in speller.rulesets:
        return None
    return speller.format_number(number, ruleset_names=[rules]).text


def ordinal(number: int, language: str) -> str | None:
    """Spell an ordinal, in the masculine if the language has genders."""
    from unicode_rbnf import FormatPurpose

    speller = _speller(language)
    if not speller or not any("spellout-ordinal" in name for name in speller.rulesets):
        return None
    result = speller.format_number(number, FormatPurpose.ORDINAL)
    return _sayable(result.text_by_ruleset.get("spellout-ordinal-masculine", result.text), language)


@cache
def minus(language: str) -> str | None:
    """Return the word that is said before a negative number."""
    negative, positive = cardinal(-5, language), cardinal(5, language)
    if not (negative and positive and negative.endswith(positive)):
        return None
    return _sayable(negative.removesuffix(positive).strip(), language)


def month_comes_first(language: str) -> bool:
    locale = _locale(language)
    pattern = locale.date_formats["short"].pattern if locale else "dM"
    return pattern.find("M") < pattern.find("d") and not pattern.startswith("y")


def date(day: datetime.date, language: str) -> str | None:
    """Write a date in full, with the month's name."""
    from babel.dates import format_date

    if not (locale := _locale(language)):
        return None
    written = format_date(day, "long", locale)
    # Some end in the first letter of "year", and one with no names has "M05".
    written = re.sub(r"(?<=\d{4})\s[^\W\d]\.$", "", written).rstrip(".")
    return None if re.search(r"M\d\d", written) else _sayable(written, language)


@cache
def _units(language: str) -> dict[str, str]:
    """Return the CLDR's unit for each symbol: international, or the language's own, as "км"."""
    from babel.units import format_unit

    locale = _locale(language)
    short = {format_unit(5, unit, "short", locale=locale): unit for unit in _UNITS.values()}
    own = {written[1:].strip(" \xa0\u202f."): unit for written, unit in short.items()}
    return {symbol: unit for symbol, unit in own.items() if not symbol.isascii()} | _UNITS


def unit_of(symbol: str, language: str) -> str | None:
    return _units(language).get(symbol) if _locale(language) else None


def _is_symbol(said: str, unit: str) -> bool:
    return said.endswith(" h") if unit == "hour" else said.replace("°", "").isascii()


def measure(amount: str, value: Decimal, unit: str, language: str, per: str = "") -> str | None:
    """Return `amount` with the unit's name, in the plural form that `value` asks for."""
    from babel.numbers import format_decimal
    from babel.units import format_compound_unit, format_unit

    if not (locale := _locale(language)):
        return None
    said = format_unit(value, unit, "long", locale=locale)
    if said == format_unit(value, unit, "short", locale=locale) and _is_symbol(said, unit):
        return None  # the data has no name for it
    if per:
        said = format_compound_unit(value, unit, 1, per, "long", locale=locale) or ""
    return _sayable(said.replace(format_decimal(value, locale=locale), amount), language)


def _relative_names(unit: str, language: str) -> set[str]:
    """Return the forms of a unit of time in "in 1 minute" and "2 minutes ago"."""
    from babel.dates import TIMEDELTA_UNITS, format_timedelta

    seconds, locale = dict(TIMEDELTA_UNITS).get(unit, 0), _locale(language)
    phrases = [
        format_timedelta(count * seconds, unit, math.inf, True, locale=locale)  # type: ignore[arg-type]
        for count in ((1, 2, 5, -1, -2, -5) if seconds else ())
    ]
    return {name.lower() for phrase in phrases for name in re.findall(r"\d\s(\w+)", phrase)}


def _plain_names(unit: str, language: str) -> set[str]:
    from babel.units import UnknownUnitError, format_unit

    try:
        phrases = [format_unit(n, unit, "long", locale=_locale(language)) for n in _COUNTS]
    except UnknownUnitError:
        return set()
    return {re.sub(r"^[\d.,]+\s*", "", phrase).replace("\xa0", " ").lower() for phrase in phrases}


@cache
def units_by_name(language: str) -> dict[str, str]:
    """Return the unit, or the currency's code, of each form of each name, in lower case."""
    from babel.numbers import get_currency_name

    if not (locale := _locale(language)):
        return {}
    names: dict[str, str] = {}
    for code in (*CURRENCIES.values(), *_NAMED_CURRENCIES):
        for count in _COUNTS:  # with or without its country: "britisches Pfund" and "US-Dollar"
            words = re.findall(r"\w{3,}", get_currency_name(code, count, locale).lower())
            names |= dict.fromkeys(words[:1] + words[-1:], code)
    for unit in (*_UNITS.values(), *_NAMED_UNITS.split()):
        for name in _plain_names(unit, language) | _relative_names(unit, language):
            names[name] = unit
            names.setdefault(name.partition(" ")[0], unit)  # of "toneladas métricas"
    return names


def is_accusative(name: str, unit: str, language: str) -> bool:
    """Return whether `name` is a unit's form in "in 1 minute" and not its plain one: "минуту"."""
    own = _relative_names(unit, language) - _plain_names(unit, language) if unit.islower() else ()
    return name.lower() in own


def currency(sign: str, count: int, language: str) -> str | None:
    """Return the name of the currency with this sign, in the form that `count` asks for."""
    from babel.numbers import get_currency_name

    if not (locale := _locale(language)):
        return None
    name = get_currency_name(CURRENCIES[sign], count, locale)
    return None if name == CURRENCIES[sign] else _sayable(name, language)
