"""English signs: those between numbers, and those that stand for a word."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.dates import DAY_OR_MONTH
from fastspeech.text.normalization.quantities import CURRENCIES, UNITS
from fastspeech.text.normalization.rule import (
    END,
    Match,
    Rules,
    either,
    table,
    text_after,
    text_before,
)

RULES = Rules()

_SIGNS = table(
    "& and, + plus, = equals, @ at, % percent, ° degrees, § section, × times, ÷ divided by, "
    "± plus or minus, ≈ about, ≠ does not equal, ≤ is at most, ≥ is at least, / slash, # hash, "
    "© copyright, № number, ² squared, ³ cubed, π pi, ∞ infinity, √ the square root of, "
    "− minus, ‰ per mille, +/- plus or minus"
) | {sign: numbers.plural(name) for sign, name in CURRENCIES.items() if len(sign) == 1}
_TERMS = r"(?:[-–−+*/×÷^()\d.,$ ]|\b[a-z]\b|(?<=\d)[a-z]\b)*"
_BEFORE_EQUALS = re.compile(rf"{_TERMS}(?:= ?(?:[-−$]?\d|[?_]|[a-z]\b|$)|equals\b)")
_AFTER_EQUALS = re.compile(
    rf"(?i)(?:\d ?=|\b[a-z] ?=|\b(?:what is|what's|how much is|calculate|compute|solve):? "
    rf"|\d ?[+×÷]){_TERMS}$"
)
_AMOUNT = r"\d[\d,]*(?:\.\d+)?"
_CLOCK = r"(?i:(?:\d:\d\d|\d ?[ap]\.?m\.?|noon|midnight))"
_SUFFIX = rf"(?:'?s|st|nd|rd|th|[kKMB]| ?(?:{either(*UNITS)}|BCE?|AD|CE))"
_RANGE_START = re.compile(
    rf"(?P<label>\w+ )?[$€£]?(?P<amount>{_AMOUNT})(?P<suffix>{_SUFFIX})?(?P<space> ?)$"
)
_RANGE_END = re.compile(rf" ?[$€£']?({_AMOUNT})")
_LABEL = re.compile(r"(?i)(?:step|day|week|chapter|part|item|option|level|room|lesson|question) ")
_PERIODS = table(
    "mo month, mth month, mon month, wk week, d day, hour hour, day day, week week, month month, "
    "year year, night night, minute minute, second second, pound pound, gallon gallon, "
    "kilo kilo, liter liter, litre litre, mile mile, doz dozen, dozen dozen, ton ton, "
    "sqft square foot"
) | {"sq ft": "square foot", "sq. ft": "square foot", "m²": "square meter"}
_AFTER_A_PRICE = re.compile(
    rf"(?:[$€£¥₹] ?{_AMOUNT}[kKM]?|\d ?(?:[$€£¢p]|USD|EUR|GBP|dollars|euros|cents))"
    r"(?P<chain>(?: ?/ ?[A-Za-z]+)*) ?$"
)


def is_arithmetic(match: Match) -> bool:
    """Return whether the match is a part of a sum or an equation."""
    return bool(_BEFORE_EQUALS.match(text_after(match)) or _AFTER_EQUALS.search(text_before(match)))


@RULES.add(r"(?:(?<=[\w)])|(?<=[\w)] ))[-–](?= ?(?:[$(.]?\d|\(|[a-z]\b))")
def _subtraction(match: Match, language: str) -> str | None:
    before, after = text_before(match), text_after(match)
    first = re.search(r"(?:^|[^-+*/×÷\d\s] ?)(\d{1,9}) ?$", before)
    if first and (last := re.match(r" ?(\d{1,9})\b(?! ?[-+*/×÷)]|\.\d)", after)):
        rest, difference = after[last.end() :], int(first[1]) - int(last[1])
        if re.match(rf" (?:is|makes|leaves|gives) {difference}\b", rest):
            return "minus"
        if difference < 0 and not re.match(r" ?(?:= ?(?:[-−?_]|$)|\?)", rest):
            return None  # "n = 20-30"
        if re.match(r" (?!equals)[a-z]", rest):
            return None  # "What is 9-5 work?"
    operand = re.search(r"(?:[\d)]|(?:\b|\d)[a-z]) ?$", before)
    return "minus" if operand and is_arithmetic(match) else None


@RULES.add(r"--?|[–—]")
def _range(match: Match, language: str) -> str | None:
    before, after = text_before(match), text_after(match)
    prefixed = before.endswith(" ") and not after.startswith(" ")
    if prefixed and not re.search(r"(?:s|from) \d+ $", before):
        return None  # a minus sign
    for one, other in ((_CLOCK, r"\d|(?i:noon|midnight)\b"), (DAY_OR_MONTH, DAY_OR_MONTH)):
        if re.search(rf"{one}\.? ?$", before) and re.match(rf" ?(?:{other})", after):
            return "to"
    if not (start := _RANGE_START.search(before)):
        return None
    if re.match(rf" ?(?:{DAY_OR_MONTH}\.? \d|present\b|\d\d?(?::\d\d| ?[ap]\.?m\b))", after):
        return "to"
    if not (end := _RANGE_END.match(after)):
        return None
    if match[0] in ("-", "–") and not start["space"] and not after.startswith(" "):
        return "to"
    # A dash that stands apart may be punctuation: "In 1990 - 5 years on - he left."
    first, last = (float(number.replace(",", "")) for number in (start["amount"], end[1]))
    shortened = len(start["amount"]) == 4 and len(end[1]) == 2 and last > first % 100
    shortened = shortened and not re.match(r" [a-z]+s\b", after[end.end() :])
    rises = last > first or shortened or "BC" in (start["suffix"] or "") + after[:10]
    return "to" if rises and not _LABEL.fullmatch(start["label"] or "") else None


@RULES.add(
    rf"(?:/ ?|per )(?P<unit>(?i:sq\.? ft)|m²|[A-Za-z]+){END}|/(?=\d+ ?(?:{either(*UNITS)}){END})"
)
def _rate(match: Match, language: str) -> str | tuple[str, Dot] | None:
    """Read the slash of a rate: "a month" after a price, and "per month" after anything else."""
    before, short = text_before(match), match["unit"] or ""
    unit = UNITS.get(short) or _PERIODS.get(short.lower()) or UNITS.get(short.lower())
    price = _AFTER_A_PRICE.search(before)
    counted = unit and len(short) > 1 and re.search(r"\d(?: [A-Za-z]+| ?[k%])? ?$", before)
    if not (price or counted):
        return None
    alone = price and not price["chain"] and not re.match(" ?/", text_after(match))
    dot = Dot.BEFORE_CAPITAL if unit and unit != short else Dot.ALWAYS
    if alone and short == "ea":
        return "each"
    if alone and unit and match[0].startswith("/"):
        return f"{'an' if re.match('hour|[aeio]', unit) else 'a'} {unit}", dot
    return f"per {unit or short}", dot


RULES.add_fixed(r"(?<![\w%.\-–)])[-–](?=[$€£¥]?\.?[\d¼½¾])", "minus")
RULES.add_fixed(r"(?<=\d)º(?![^\W\d][^\W\d])", "degrees")
RULES.add_fixed(r"(?<=[\"'] )[x×](?= \d)|(?<=[\"'])[x×](?=\d)", "by")
RULES.add_fixed(r"[Nn][º°](?=\.? ?\d)", "number")
RULES.add_fixed(r"(?<=\d):(?=\d)", "to")
RULES.add_fixed(
    r"(?<=\d)[x*](?=\d)|(?<=\d )[x*](?= \d)|(?<=\d)x\b(?! ?[-+=])"
    r"|(?<=\d)\*(?=[a-z(])|(?<=[\w)] )\*(?= [\w(])",
    "times",
)
RULES.add_fixed(r"!=(?!=)", "does not equal")
RULES.add_fixed(r"(?<=[\w)])\^(?=[-−]?\d)", "to the power of")
RULES.add_fixed(r"#(?= ?\d|[A-Z]{1,4}-?\d)", "number")
RULES.add_fixed(r"(?<=\b[CF])#", "sharp")
RULES.add_fixed(r"(?<!#)#(?=[^\W\d])", "hashtag")
RULES.add_fixed(r"#{2,}|(?<![^\n])#(?= )|={3,}|\+{3,}|/{2,}", "")  # headings and horizontal rules
RULES.add_fixed(r"~(?= ?[$€£]?\d)", "about")
RULES.add_fixed(r"(?<=\w )<=(?= )|<=(?=\d)", "less than or equal to")
RULES.add_fixed(r"(?<=\w )>=(?= )|>=(?=\d)", "greater than or equal to")
RULES.add_fixed(r"(?<=\w )<(?= [\w$])|<(?=\.?\d)", "less than")
RULES.add_fixed(r"(?<=\w )>(?= [\w$])|(?<!-)>(?=\.?\d)", "greater than")
RULES.add_fixed(r"(?<=\d)/(?=person\b)", "per")
RULES.add_fixed(r"(?<=\band)/(?=or\b)", "")
RULES.add(either(*_SIGNS))(lambda match, language: _SIGNS[match[0]])
