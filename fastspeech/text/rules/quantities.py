"""English money, measures, fractions, ordinals, plain numbers and the signs between them."""

import re
import unicodedata

from fastspeech.text.document import Dot
from fastspeech.text.rules import numbers
from fastspeech.text.rules.rule import END, Match, Rules, either, table, text_after, word_before

RULES = Rules()

_NUMBER = r"(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
_AMOUNTS = rf"(?P<first>{_NUMBER})(?:[-–](?P<last>{_NUMBER}))?"
_CURRENCIES = table(
    "$ dollar, US$ dollar, USD dollar, € euro, EUR euro, £ pound, GBP pound, ¥ yen, JPY yen, "
    "₹ rupee, INR rupee, ₩ won, ₽ ruble, CHF franc, ₿ bitcoin, ¢ cent"
)
_CURRENCY = rf"(?P<currency>{either(*_CURRENCIES)})"
_HUNDREDTHS = {"dollar": ("cent", "cents"), "euro": ("cent", "cents"), "pound": ("penny", "pence")}
_SCALES = table("k thousand, m million, mn million, b billion, bn billion, tn trillion")
_SCALE = rf"(?P<scale>(?i:{either(*_SCALES)}| (?:thousand|million|billion|trillion|bn)){END})?"
_UNITS = table(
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
    "°F degree Fahrenheit, ℉ degree Fahrenheit, % percent, px pixel"
)
_UNIT = either(*_UNITS)
_SIGNS = table(
    "& and, + plus, = equals, @ at, % percent, ° degrees, § section, × times, ÷ divided by, "
    "± plus or minus, ≈ about, ≠ does not equal, ≤ is at most, ≥ is at least, / slash, # hash, "
    "© copyright, № number, ² squared, ³ cubed, π pi, ∞ infinity, √ the square root of"
) | {sign: numbers.plural(name) for sign, name in _CURRENCIES.items() if len(sign) == 1}
_VULGAR = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_PARTS = (*range(2, 11), 12, 16, 32, 64, 100)  # other pairs are more often dates or scores
_BEFORE_YEARS = re.compile(r"(?i)in|since|by|from|until|till|year|of|the|before|after|during")
_COUNTED = re.compile(
    r" (?:people|men|women|children|feet|(?!was|has|does|this)[a-z]{2,}[^\Wsu]s)\b"
)


def _amounts(match: Match, language: str) -> str:
    return " to ".join(numbers.cardinal(n, language) for n in match.group("first", "last") if n)


def _money(match: Match, language: str) -> str:
    name, scale = _CURRENCIES[match["currency"]], (match["scale"] or "").strip().lower()
    whole, _, cents = match["first"].partition(".")
    if scale or match["last"] or (cents and (len(cents) != 2 or name not in _HUNDREDTHS)):
        return f"{_amounts(match, language)} {_SCALES.get(scale, scale)} {numbers.plural(name)}"
    said = []
    if whole.strip("0") or not cents.strip("0"):
        unit = name if whole == "1" else numbers.plural(name)
        said.append(f"{numbers.cardinal(whole or '0', language)} {unit}")
    if cents.strip("0"):
        said.append(f"{numbers.in_words(int(cents), language)} {_HUNDREDTHS[name][cents != '01']}")
    return " and ".join(said)


RULES.add(rf"{_CURRENCY} ?{_AMOUNTS}{_SCALE}")(_money)
RULES.add(rf"{_AMOUNTS}{_SCALE} ?{_CURRENCY}{END}(?! ?\d)")(_money)


def _unit(match: Match, several: bool) -> tuple[str, Dot]:
    name, _, rest = _UNITS[match["unit"]].partition(" ")
    power = {"²": "square", "³": "cubic", None: ""}[match["power"]]
    per = f"per {_UNITS[match['per']]}" if match["per"] else ""
    said = f"{power} {numbers.plural(name) if several else name} {rest} {per}"
    return said, Dot.BEFORE_CAPITAL if match["unit"].isalpha() else Dot.ALWAYS


_MEASURE = rf"(?P<unit>{_UNIT})(?P<power>[²³])?(?:/(?P<per>{_UNIT}))?(?:(?<=%)|{END}(?!'|\.\w))"


@RULES.add(rf"{_AMOUNTS}(?P<gap>[- ]?){_MEASURE}")
def _measure(match: Match, language: str) -> tuple[str, Dot] | None:
    if match["unit"] == "in" and match["gap"]:
        return None
    one = match["gap"] == "-" or (match["last"] or match["first"]) == "1"  # "a 5-km run"
    unit, dot = _unit(match, not one)
    return f"{_amounts(match, language)} {unit}", dot


@RULES.add(rf"(?:(?<=[{_VULGAR}] )|(?<=\d/\d ))(?!in\b){_MEASURE}")
def _unit_after_a_fraction(match: Match, language: str) -> tuple[str, Dot]:
    before = match.string[max(match.start() - 7, 0) : match.start()]
    return _unit(match, bool(re.search(rf"\d ?[{_VULGAR}]|\d \d+/", before)))


@RULES.add(r"(\d)' ?(1[01]|\d)(?:\"|'')")
def _height(match: Match, language: str) -> str:
    return f"{numbers.cardinal(match[1], language)} foot {numbers.cardinal(match[2], language)}"


@RULES.add(rf"(?:(\d{{1,6}})[- ]??)??(?:(?<![\d/])(\d\d?[/⁄]\d{{1,3}})(?!/?\d)|([{_VULGAR}]))")
def _fraction(match: Match, language: str) -> str | None:
    above, below = map(int, re.split("[/⁄]", match[2] or unicodedata.normalize("NFKC", match[3])))
    if match[0] in ("24/7", "9/11", "50/50"):
        return " ".join(numbers.in_words(number, language) for number in (above, below))
    if not 0 < above < below or below not in _PARTS:
        return None
    said = numbers.fraction(above, below, language)
    if not match[1]:
        return said
    said = re.sub("^one (?=e)", "an ", said).replace("one ", "a ")
    return f"{numbers.cardinal(match[1], language)} and {said}"


@RULES.add(rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}})(?i:st|nd|rd|th){END}")
def _ordinal(match: Match, language: str) -> str:
    return numbers.ordinal(match[1], language)


@RULES.add(rf"({_NUMBER})[eE]\+?([-]?)(\d{{1,3}}){END}")
def _scientific(match: Match, language: str) -> str:
    number, power = (numbers.cardinal(text, language) for text in (match[1], str(int(match[3]))))
    return f"{number} times ten to the power of {'minus ' * bool(match[2])}{power}"


@RULES.add(r"(?<![^\W\d_]|#)(?:1[0-9]|20)\d\d(?![.,]?\d)")
def _year(match: Match, language: str) -> str | None:
    counts = _COUNTED.match(text_after(match)) and not _BEFORE_YEARS.fullmatch(word_before(match))
    return None if counts or match[0] == "1024" else numbers.year(match[0], language)


@RULES.add(rf"({_NUMBER})(?:(k|bn){END}|('s){END})?")
def _number(match: Match, language: str) -> str:
    return f"{numbers.cardinal(match[1], language)}{match[3] or ''} {_SCALES.get(match[2], '')}"


def _sign(pattern: str, words: str) -> None:
    RULES.add(pattern)(lambda match, language: words)


_sign(r"(?<=\d )-(?= [\d.]+ ?=)|(?<![\w%.\-])-(?=[$€£]?\.?\d)", "minus")
_sign(r"(?:(?<=[\d%])|(?<=\d[ap]m)|(?<=\d [ap]m))[-–](?=[$€£]?\d)|(?<=\d )–(?= [$€£]?\d)", "to")
_sign(r"(?<=\d):(?=\d)", "to")
_sign(r"(?<=\d)[x*](?=\d)|(?<=\d )[x*](?= \d)|(?<=\d)x\b", "times")
_sign(r"(?<=\d)\^(?=-?\d)", "to the power of")
_sign(r"#(?= ?\d)", "number")
_sign(r"(?<=\b[CF])#", "sharp")
_sign(r"(?<!#)#(?=[^\W\d])", "hashtag")
_sign(r"#{2,}|(?<![^\n])#(?= )|={3,}|\+{3,}|/{2,}", "")  # headings and rulers
_sign(r"~(?= ?[$€£]?\d)", "about")
_sign(r"(?<=\w )<=(?= )|<=(?=\d)", "less than or equal to")
_sign(r"(?<=\w )>=(?= )|>=(?=\d)", "greater than or equal to")
_sign(r"(?<=\w )<(?= [\w$])|<(?=\.?\d)", "less than")
_sign(r"(?<=\w )>(?= [\w$])|(?<!-)>(?=\.?\d)", "greater than")
_sign(r"(?<=\d)/(?=(?:hour|day|week|month|year|night|person)\b)", "per")
_sign(r"(?<=\band)/(?=or\b)", "")
RULES.add(either(*_SIGNS))(lambda match, language: _SIGNS[match[0]])
