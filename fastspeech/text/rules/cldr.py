"""What the Unicode CLDR knows of a language, through Babel and unicode-rbnf.

Each function gives nothing if the data lacks the language, or eSpeak NG cannot say the result.
"""

import datetime
import re
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from fastspeech.text.languages import family
from fastspeech.text.rules.rule import table
from fastspeech.text.scripts import can_say

if TYPE_CHECKING:  # most sentences need neither
    from babel import Locale
    from unicode_rbnf import RbnfEngine

_CODES = {"cmn": "zh", "hak": "zh"}
_UNITS = table(
    "°C celsius, °F fahrenheit, km kilometer, m meter, cm centimeter, mm millimeter, kg kilogram, "
    "g gram, mg milligram, ml milliliter, km/h kilometer-per-hour, m/s meter-per-second, "
    "m² square-meter, km² square-kilometer, m³ cubic-meter, min minute, ms millisecond, "
    "kW kilowatt, kWh kilowatt-hour, Hz hertz, kHz kilohertz, MHz megahertz, GHz gigahertz, "
    "MB megabyte, GB gigabyte, TB terabyte, ℃ celsius, ℉ fahrenheit"
)
_CURRENCIES = table("€ EUR, £ GBP, ¥ JPY, ₹ INR, ₽ RUB, $ USD")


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


def cardinal(number: int, language: str) -> str | None:
    speller = _speller(language)
    return speller.format_number(number).text if speller else None


def ordinal(number: int, language: str) -> str | None:
    """In the masculine, where it has genders."""
    from unicode_rbnf import FormatPurpose

    speller = _speller(language)
    if not speller or not any("spellout-ordinal" in name for name in speller.rulesets):
        return None
    result = speller.format_number(number, FormatPurpose.ORDINAL)
    return _sayable(result.text_by_ruleset.get("spellout-ordinal-masculine", result.text), language)


@cache
def minus(language: str) -> str | None:
    """The word before a negative number."""
    negative, positive = cardinal(-5, language), cardinal(5, language)
    if not (negative and positive and negative.endswith(positive)):
        return None
    return _sayable(negative.removesuffix(positive).strip(), language)


def month_comes_first(language: str) -> bool:
    locale = _locale(language)
    pattern = locale.date_formats["short"].pattern if locale else "dM"
    return pattern.find("M") < pattern.find("d") and not pattern.startswith("y")


def date(day: datetime.date, language: str) -> str | None:
    """With the month's name."""
    from babel.dates import format_date

    if not (locale := _locale(language)):
        return None
    written = format_date(day, "long", locale)
    # Some end in the first letter of "year", and one with no names has "M05".
    written = re.sub(r"(?<=\d{4})\s[^\W\d]\.$", "", written).rstrip(".")
    return None if re.search(r"M\d\d", written) else _sayable(written, language)


@cache
def _units(language: str) -> dict[str, str]:
    """By their international symbols, and by the language's own, such as "км"."""
    from babel.units import format_unit

    locale = _locale(language)
    short = {format_unit(5, unit, "short", locale=locale): unit for unit in _UNITS.values()}
    own = {written[1:].strip(" \xa0\u202f."): unit for written, unit in short.items()}
    return {symbol: unit for symbol, unit in own.items() if not symbol.isascii()} | _UNITS


def measure(amount: str, value: Decimal, symbol: str, language: str) -> str | None:
    """`amount` as it was written, with the unit's name in the form that its value asks for."""
    from babel.numbers import format_decimal
    from babel.units import format_unit

    if not (locale := _locale(language)) or not (unit := _units(language).get(symbol)):
        return None
    said = format_unit(value, unit, "long", locale=locale)
    if said == format_unit(value, unit, "short", locale=locale) and said.replace("°", "").isascii():
        return None  # the data has only its symbol
    return _sayable(said.replace(format_decimal(value, locale=locale), amount), language)


def currency(sign: str, count: int, language: str) -> str | None:
    from babel.numbers import get_currency_name

    if not (locale := _locale(language)):
        return None
    name = get_currency_name(_CURRENCIES[sign], count, locale)
    return None if name == _CURRENCIES[sign] else _sayable(name, language)
