"""English money, measures, fractions, ordinals and plain numbers."""

import re
import unicodedata
from itertools import product

from fastspeech.text.document import Dot
from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.headings import PADDED_NUMBER, is_heading_number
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

_NUMBER = r"(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
_AMOUNTS = rf"(?P<first>{_NUMBER})(?:[-–](?P<last>{_NUMBER}))?"
CURRENCIES = table(
    "$ dollar, US$ dollar, USD dollar, € euro, EUR euro, £ pound, GBP pound, ¥ yen, JPY yen, "
    "₹ rupee, INR rupee, ₩ won, ₽ ruble, CHF franc, ₿ bitcoin, ¢ cent"
)
_CURRENCY = rf"(?P<currency>{either(*CURRENCIES)})"
_HUNDREDTHS = {"dollar": "cent", "euro": "cent", "pound": "penny"}
_SCALES = table("k thousand, m million, mn million, b billion, bn billion, tn trillion")
_SCALE = rf"(?P<scale>(?i:{either(*_SCALES)}| (?:thousand|million|billion|trillion|bn)){END})?"
UNITS = table(
    "km kilometer, m meter, cm centimeter, mm millimeter, µm micrometer, μm micrometer, "
    "nm nanometer, mi mile, yd yard, ft foot, in inch, kg kilogram, g gram, mg milligram, "
    "μg microgram, lb pound, lbs pound, oz ounce, l liter, L liter, ml milliliter, mL milliliter, "
    "gal gallon, tsp teaspoon, tbsp tablespoon, h hour, hr hour, hrs hour, min minute, "
    "mins minute, s second, sec second, secs second, ms millisecond, μs microsecond, "
    "ns nanosecond, yr year, yrs year, mph mile per hour, kph kilometer per hour, "
    "mpg mile per gallon, rpm revolution per minute, fps frame per second, Hz hertz, "
    "kHz kilohertz, MHz megahertz, GHz gigahertz, kB kilobyte, KB kilobyte, MB megabyte, "
    "GB gigabyte, TB terabyte, KiB kibibyte, MiB mebibyte, GiB gibibyte, kbps kilobit per second, "
    "Mbps megabit per second, Gbps gigabit per second, W watt, kW kilowatt, MW megawatt, "
    "GW gigawatt, kWh kilowatt-hour, V volt, kV kilovolt, mA milliamp, mAh milliamp-hour, "
    "dB decibel, kcal kilocalorie, ° degree, °C degree Celsius, ℃ degree Celsius, "
    "°F degree Fahrenheit, ℉ degree Fahrenheit, % percent, px pixel, "
    "Pa pascal, hPa hectopascal, kPa kilopascal, MPa megapascal, mbar millibar, ug microgram, "
    "psi pound per square inch, mmHg millimeter of mercury, inHg inch of mercury, "
    "ppm part per million, ppb part per billion, bpm beat per minute, mcg microgram, "
    "ng nanogram, mmol millimole, dL deciliter, "
    "dl deciliter, cl centiliter, Wh watt-hour, MWh megawatt-hour, mW milliwatt, mV millivolt, "
    "Ω ohm, kΩ kilohm, kJ kilojoule, Nm newton-meter, lx lux, lm lumen, kn knot, hp horsepower"
)
# "º" makes ordinals in Spanish, and is often typed for the degree that it looks like.
UNITS |= {"º": "degree"} | {
    f"{sign}{space}{letter}": UNITS[f"°{letter.upper()}"]
    for sign, space, letter in product("°º", ("", " "), "CFcf")
}
_UNIT = either(*UNITS)
_POWERS = {None: "", "²": "square", "2": "square", "³": "cubic", "3": "cubic"}
_VULGAR = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_DENOMINATORS = (*range(2, 11), 12, 16, 32, 64, 100)  # other pairs are more often dates or scores
_BEFORE_YEARS = re.compile(r"(?i)in|since|by|from|until|till|year|of|the|before|after|during")
# A word after a measure is the thing measured, as in "a 5 km run", unless it is one of these.
_NOUN = re.compile(
    r"[- ](?!(?:long|wide|tall|high|deep|thick|across|apart|away|above|below|of"
    r"|by|x|in|on|at|to|from|and|or|but|is|was|for|with|each|per|off|when|so)\b)[^\W\d]"
)
_COUNTED = re.compile(
    r" (?:people|men|women|children|feet|(?!was|has|does|this)[a-z]{2,}[^\Wsu]s)\b"
)


def is_followed_by_unit(match: Match) -> bool:
    """Return whether a unit or a plural noun follows the number."""
    after = text_after(match)
    return bool(_COUNTED.match(after) or re.match(rf" (?!in\b)(?:{_UNIT}|bit){END}", after))


def _amounts(match: Match, language: str) -> str:
    return " to ".join(numbers.cardinal(n, language) for n in match.group("first", "last") if n)


def _money(match: Match, language: str) -> str:
    name, scale = CURRENCIES[match["currency"]], (match["scale"] or "").strip().lower()
    whole, _, cents = match["first"].partition(".")
    if scale or match["last"] or (cents and (len(cents) != 2 or name not in _HUNDREDTHS)):
        return f"{_amounts(match, language)} {_SCALES.get(scale, scale)} {numbers.plural(name)}"
    said = []
    if whole.strip("0") or not cents.strip("0"):
        said.append(numbers.with_unit(whole or "0", name, language))
    if cents.strip("0"):
        said.append(numbers.with_unit(str(int(cents)), _HUNDREDTHS[name], language))
    return " and ".join(said)


@RULES.add(rf"(\d\d?)p{END}")
def _pence(match: Match, language: str) -> str | None:
    return None if numbers.is_american(language) else numbers.with_unit(match[1], "penny", language)


RULES.add(rf"{_CURRENCY} ?{_AMOUNTS}{_SCALE}")(_money)
RULES.add(rf"{_AMOUNTS}{_SCALE} ?{_CURRENCY}{END}(?! ?\d)")(_money)


def _unit(match: Match, several: bool) -> tuple[str, Dot]:
    name, _, rest = UNITS[match["unit"]].partition(" ")
    power, per = _POWERS[match["power"]], ""
    if match["per"] == "s" and match["per_power"] == "²":
        per = "per second squared"
    elif match["per"]:
        per = f"per {_POWERS[match['per_power']]} {UNITS[match['per']]}"
    said = f"{power} {numbers.plural(name) if several else name} {rest} {per}"
    return said, Dot.BEFORE_CAPITAL if match["unit"].isalpha() else Dot.ALWAYS


_MEASURE = (
    rf"(?P<unit>{_UNIT})(?P<power>[²³]|(?<=m)[23])?"
    rf"(?:/(?P<per>{_UNIT})(?P<per_power>[²³]|(?<=m)[23])?)?(?:(?<=%)|{END}(?!'|\.\w))"
)


@RULES.add(rf"{_AMOUNTS}(?P<gap>[- ]?){_MEASURE}")
def _measure(match: Match, language: str) -> tuple[str, Dot] | None:
    if match["unit"] == "in" and match["gap"]:
        return None
    if match["power"] in ("2", "3") and not match["gap"]:  # "5m30s" and "1m2"
        return None
    one = match["gap"] == "-" or (match["last"] or match["first"]) == "1"  # "a 5-km run"
    adjective = word_before(match).lower() in ("a", "an") and _NOUN.match(text_after(match))
    unit, dot = _unit(match, several=not (one or adjective))
    return f"{_amounts(match, language)} {unit}", dot


@RULES.add(rf"(?:(?<=[{_VULGAR}] )|(?<=\d/\d ))(?!in\b){_MEASURE}")
def _unit_after_a_fraction(match: Match, language: str) -> tuple[str, Dot]:
    return _unit(match, bool(re.search(rf"\d ?[{_VULGAR}]|\d \d+/", text_before(match, 7))))


@RULES.add(rf"(\d{{1,3}}) ?[°º] ?(\d\d?)'(?: ?({_NUMBER})(?:\"|''))?")
def _angle(match: Match, language: str) -> str:
    parts = zip(match.groups(), ("degree", "minute", "second"), strict=True)
    return " ".join(numbers.with_unit(f"{float(n):g}", unit, language) for n, unit in parts if n)


@RULES.add(r"(\d\d?)'(?:[- ]?(1[01]|\d)(?:\"|'')|(1[01]|\d)\b)")
def _height(match: Match, language: str) -> str:
    feet, inches = (numbers.cardinal(n, language) for n in (match[1], match[2] or match[3]))
    return f"{feet} foot {inches}"


@RULES.add(rf"(?<=[\d{_VULGAR}])(\"|''|')(?![^\W_x]|x[a-z]| (?:s|ish)\b)")
def _inches_or_feet(match: Match, language: str) -> str | None:
    """Read a quote mark after a number as inches or feet, unless it closes a quotation."""
    mark, before = match[1], text_before(match, 400).rpartition("\n\n")[2]
    amount = re.search(rf"(?:(\w+) )?([\d.,/{_VULGAR}]+)$", before)
    quoted = re.search(
        rf"(?:^|[\s\x01(\[—:=]){mark}(?=\S)(?:(?!{mark}(?!\w)).|(?<=\d){mark}(?= [a-z]))*$",
        before,
        re.DOTALL,
    )
    before_noun = bool(_NOUN.match(re.sub(r"^ ?[x×] ?[\d.]+['\"]", "", text_after(match))))
    if not amount or re.fullmatch(r"1[5-9]\d\d|20\d\d", amount[2]):  # a year
        return None
    if quoted and not (before_noun and amount[1] in ("a", "an")):
        return None
    unit = "foot" if mark == "'" else "inch"
    part = re.fullmatch(rf"1|\d+/\d+|[{_VULGAR}]", amount[2]) and not (amount[1] or "").isdecimal()
    return unit if before_noun or part else numbers.plural(unit)


@RULES.add(
    rf"(?:(\d{{1,6}})[- ]??)??(?:(?<![\d/])(\d\d?[/⁄]\d{{1,4}})(?!/?\d)|([{_VULGAR}]))"
    rf"((?i:st|nd|rd|th)[sS]?{END})?"
)
def _fraction(match: Match, language: str) -> str | None:
    written = match[2] or unicodedata.normalize("NFKC", match[3])
    numerator, denominator = map(int, re.split("[/⁄]", written))
    if match[0] in ("24/7", "9/11", "50/50"):
        return " ".join(numbers.in_words(number, language) for number in (numerator, denominator))
    if not 0 < numerator < denominator or not (denominator in _DENOMINATORS or match[4]):
        return None
    said = numbers.fraction(numerator, denominator, language)
    if not match[1]:
        return said
    said = re.sub("^one (?=e)", "an ", said).replace("one ", "a ")
    return f"{numbers.cardinal(match[1], language)} and {said}"


@RULES.add(rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}})(?i:st|nd|rd|th){END}")
def _ordinal(match: Match, language: str) -> str:
    return numbers.ordinal(match[1], language)


@RULES.add(rf"({_NUMBER})[eE]\+?([-−]?)(\d{{1,3}}){END}")
def _scientific(match: Match, language: str) -> str:
    number, power = (numbers.cardinal(text, language) for text in (match[1], str(int(match[3]))))
    return f"{number} times ten to the power of {'minus ' if match[2] else ''}{power}"


@RULES.add(r"(?:(?<![^\W\d_]|#)(?:1[0-9]|20)\d\d|(?<= ')0\d)(?![.,]?\d)")
def _year(match: Match, language: str) -> str | None:
    counts = _COUNTED.match(text_after(match)) and not _BEFORE_YEARS.fullmatch(word_before(match))
    if (counts and len(match[0]) == 4) or match[0] == "1024":
        return None
    return numbers.year(match[0], language)


@RULES.add(PADDED_NUMBER)
def _padded_number(match: Match, language: str) -> str | None:
    """Read "Chapter 01" without the zeros, which only make it sort in its place."""
    return numbers.cardinal(match[1], language) if is_heading_number(match) else None


@RULES.add(rf"({_NUMBER})(?:(k|bn){END}|('s){END})?")
def _number(match: Match, language: str) -> str:
    return f"{numbers.cardinal(match[1], language)}{match[3] or ''} {_SCALES.get(match[2], '')}"
