"""Numbers, dates, measures and abbreviations in languages other than English.

eSpeak NG reads the numbers themselves, once each is a single word.
"""

import datetime
import re
from decimal import Decimal

from fastspeech.common.languages import family
from fastspeech.text.document import Dot
from fastspeech.text.g2p import espeak
from fastspeech.text.g2p.phonemes import word_phonemes
from fastspeech.text.normalization import cldr
from fastspeech.text.normalization.agreement import agreeing
from fastspeech.text.normalization.headings import PADDED_NUMBER, is_heading_number
from fastspeech.text.normalization.numbers import in_words
from fastspeech.text.normalization.rule import (
    END,
    Match,
    Rules,
    table,
    text_after,
    text_before,
    word_before,
)
from fastspeech.text.writing_systems import can_say

RULES = Rules()
INITIALS = Rules()  # tried last, and the only rules of the language `characters`

_MAX_DIGITS = 12  # the most that every eSpeak NG language has words for
_NUMBER = r"(?:[1-9]\d{0,2}(?:[ ']\d{3})+(?!\d)|\d+)(?:[.,]\d+)*"
_SYMBOL = r"[A-Za-zμа-яА-Я]{1,4}[²³]?"
# Chinese and Japanese put no space before the sign.
_MINUS = r"(?:−|(?<![^\W\u3040-\u9fff])(?<![-–.%°)])[-–])"
_DOTTED_ORDINALS = {"cs", "da", "et", "fi", "fo", "hr", "hu", "is", "lv", "nb", "no", "pl", "sk"}
_DOTTED_ORDINALS |= {"bs", "sl", "sr", "tr"}
_TITLES = {
    "de": table(
        "Dr Doktor, Prof Professor, Hr Herr, Fr Frau, St Sankt, Nr Nummer, bzw beziehungsweise, "
        "ca circa, z.B zum Beispiel, d.h das heißt, u.a unter anderem, ggf gegebenenfalls, "
        "evtl eventuell, vgl vergleiche, inkl inklusive, Mio Millionen, Mrd Milliarden"
    ),
    "fr": table(
        "M monsieur, MM messieurs, Mme madame, Mlle mademoiselle, Dr docteur, St saint, "
        "Ste sainte, p.ex par exemple, env environ"
    ),
    "es": table("Sr señor, Sra señora, Srta señorita, Dr doctor, Dra doctora, p.ej por ejemplo"),
    "pt": table("Sr senhor, Sra senhora, Dr doutor, Dra doutora, Prof professor"),
    "it": table("Sig signor, Dott dottor, Prof professor"),
    "nl": table("dhr de heer, mevr mevrouw, dr dokter, bijv bijvoorbeeld, o.a onder andere"),
}
_RANGE_WORDS = table(
    "de bis, fr à, es a, it a, pt a, ca a, nl tot, sv till, da til, nb til, pl do, cs až, cmn 到, "
    "zh 到, yue 到"
)
_NAMES_THE_HOUR = ("fr", "nl", "ru")  # "14:30" is "fourteen hours thirty"
_LETTER_FOR_HOURS = {"h": ("fr", "pt"), "u": ("nl",)}  # "14h30"
_TRAILING = table("usw und so weiter, etc etc, ecc eccetera, enz enzovoort")


def ordinal(number: int, language: str) -> str | None:
    """Spell an ordinal, or return None if neither num2words nor the CLDR has the language's."""
    try:
        return in_words(number, language, "ordinal")
    except (NotImplementedError, OverflowError):
        return cldr.ordinal(number, language)


@RULES.add(rf"[a-z]\. ?[A-Za-z]{{1,2}}(?=\.)|[A-Za-z]{{1,4}}{END}(?!['-])")
def _abbreviation(match: Match, language: str) -> tuple[str, Dot] | None:
    short, dotted = match[0].replace(" ", ""), match.string.startswith(".", match.end())
    if dotted and short in _TRAILING:
        return _TRAILING[short], Dot.BEFORE_CAPITAL
    said = _TITLES.get(family(language), {}).get(short)
    return (said, Dot.NEVER) if said and (dotted or len(short) > 1) else None


@RULES.add(
    r"(?:(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|(?:(?<=/)|(?<=\d\d[-.]\d\d[-.]))\d\d)"
    r"|(\d{4})[-/.](\d\d?)[-/.](\d\d?))(?![-/.]?\d)",
    raw=True,
)
def _date(match: Match, language: str) -> str | None:
    if match["year"]:
        day, month, year = map(int, match.group("first", "second", "year"))
        if cldr.month_comes_first(language):
            day, month = month, day
        year += 0 if len(match["year"]) == 4 else 2000 if year < 50 else 1900
    else:
        year, month, day = map(int, match.groups()[-3:])
    try:
        said = cldr.date(datetime.date(year, month, day), language)
    except ValueError:  # no calendar has it
        return None
    if said and family(language) == "ru":
        nth_day, nth_year = (in_words(n, language, "ordinal", case="genitive") for n in (day, year))
        return f"{nth_day} {said.split()[1]} {nth_year} года"
    first = {"fr": "premier", "it": "primo", "pt": "primeiro"}.get(family(language), "1")
    return said and re.sub(r"^1\b", first, said)


@RULES.add(r"\d{1,3}(?=\. (\w))")
def _dotted_ordinal(match: Match, language: str) -> tuple[str, Dot] | None:
    if family(language) not in _DOTTED_ORDINALS or not match[1].islower():
        return None
    return ordinal(int(match[0]), language) or match[0], Dot.NEVER


@RULES.add(rf"(\d{{1,4}})(er|re|ère|e|ème|ième|de|ste){END}")
def _suffixed_ordinal(match: Match, language: str) -> str | None:
    if family(language) not in ("fr", "nl"):
        return None
    return "première" if match[0] in ("1re", "1ère") else ordinal(int(match[1]), language)


@RULES.add(
    rf"(?P<hour>2[0-4]|[01]?\d)(?:(?P<mark>[:.]| ?[hu] ?)(?P<minute>[0-5]\d)|(?= ?h{END}))"
    rf"(?![.,:]?\d)(?: ?(?P<word>h|u|uur|ч|heures?|horas?|час(?:а|ов)?))?{END}(?!')"
)
def _time(match: Match, language: str) -> str | None:
    code, hour, minute = family(language), int(match["hour"]), int(match["minute"] or 0)
    mark = (match["mark"] or "h").strip()
    in_letters = mark != "." and code in _LETTER_FOR_HOURS.get(mark, ())
    if not (mark == ":" or in_letters or (code == "nl" and match["word"] == "uur")):
        return None
    hours, minutes = agreeing(hour, "hour", language), str(minute or "")
    if code in _NAMES_THE_HOUR:
        hours = (hours.isdecimal() and cldr.cardinal(hour, language)) or hours
        minutes = minutes and agreeing(minute, "minute", language)
    if code in _NAMES_THE_HOUR or match["word"] or in_letters:
        hours = cldr.measure(hours, Decimal(hour), "hour", language) or hours
    elif 0 < minute < 10:
        minutes = f"0 {minute}"
    if minute and code == "ru":
        minutes = cldr.measure(minutes, Decimal(minute), "minute", language) or minutes
    return f"{hours} {minutes}"


@RULES.add(r"(\d\d?):(\d\d)(?!\d)")
def _pair_of_numbers(match: Match, language: str) -> str:
    return f"{int(match[1])} {int(match[2]) or ''}"


def _in_agreement(amount: str, unit: str, match: Match, language: str, noun: str = "") -> str:
    """Return a whole number in agreement with its unit, and any other as it is."""
    if not re.fullmatch(r"[1-9]\d{0,5}", amount):
        return amount
    return agreeing(int(amount), unit, language, word_before(match), noun)


def _ungrouped(number: str) -> str:
    """Remove the spaces and apostrophes that group digits. A very long number goes by digits."""
    number = re.sub("[ ']", "", number)
    too_long = re.search(rf"\d{{{_MAX_DIGITS + 1}}}", number)
    return " ".join(re.findall(r"\d", number)) if too_long and number.isdecimal() else number


@RULES.add(rf"(R\$|[$€£¥₹₽]) ?({_NUMBER})|({_NUMBER}) ?([$€£¥₹₽])(?!\d)")
def _money(match: Match, language: str) -> str:
    """Put a price in the order in which it is said: "3 € 50"."""
    sign, amount = match[1] or match[4], _ungrouped(match[2] or match[3])
    has_cents = re.search(r"[.,]\d\d$", amount)
    whole, cents = (amount[:-3], int(amount[-2:])) if has_cents else (amount, 0)
    said = _in_agreement(whole, cldr.CURRENCIES.get(sign, "BRL"), match, language)
    sign = sign.replace("R$", "real" if whole == "1" else "reais")
    if len(sign) == 1 and (
        not can_say(sign, language) or espeak.falls_back_to_english(sign, language)
    ):
        sign = cldr.currency(sign, int(re.sub(r"\D", "", whole)[-9:]), language) or sign
    return f"{said} {sign} {cents or ''}"


@RULES.add(
    rf"({_NUMBER}) ?([°º] ?[CF]|[℃℉]|{_SYMBOL}(?:/{_SYMBOL})?){END}(?![-'])",
    raw=True,
)
def _measure(match: Match, language: str) -> tuple[str, Dot] | None:
    amount, symbol = _ungrouped(match[1]), match[2].replace("º", "°").replace(" ", "")
    # The value only chooses the unit's form. Three digits after a mark are taken for thousands.
    value = re.sub(r"[.,](?=\d{3}\b)", "", amount).replace(",", ".")
    year = symbol == "г" and (text_after(match).startswith(".") or len(amount) == 4)
    if year or symbol == cldr.minus(language) or not re.fullmatch(r"\d{1,12}(?:\.\d+)?", value):
        return None
    parts = [symbol] if cldr.unit_of(symbol, language) else symbol.split("/")
    units = [unit for part in parts if (unit := cldr.unit_of(part, language))]
    if len(units) < len(parts):
        return None
    amount = _in_agreement(amount, units[0], match, language)
    said = cldr.measure(amount, Decimal(value), units[0], language, *units[1:])
    return (said, Dot.BEFORE_CAPITAL) if said else None


@RULES.add(r"\d+(?= ?(%)| ([^\W\d_]+)(?: ([^\W\d_]+))?)")
def _number_of_a_named_unit(match: Match, language: str) -> str | None:
    names, noun = cldr.units_by_name(language), (match[2] or "").lower()
    unit = "percent" if match[1] else names.get(f"{noun} {match[3]}".lower()) or names.get(noun)
    said = unit and _in_agreement(match[0], unit, match, language, noun)
    return said if said != match[0] else None


@RULES.add(PADDED_NUMBER)
def _padded_number(match: Match, language: str) -> str | None:
    return match[1] if is_heading_number(match) else None


@RULES.add(rf"({_NUMBER})(?:\.?([ºª]))?")
def _number(match: Match, language: str) -> str:
    return _ungrouped(match[1]) + (match[2] or "")


@RULES.add(rf"{_MINUS}({_NUMBER})")
def _negative_number(match: Match, language: str) -> str | None:
    """Leave a minus sign to eSpeak NG, if it has a word for one and the CLDR does not."""
    if cldr.minus(language) or word_phonemes("-5", language) == word_phonemes("5", language):
        return None
    return f"-{_ungrouped(match[1])}"


@RULES.add(rf"{_MINUS}(?=[$€£¥]?[.,]?\d)|−|(?:(?<=\d)|(?<=\d ))[-–](?=[-+\d ]+=)")
def _minus(match: Match, language: str) -> str | None:
    """Read a minus sign. With no word known, return the sign, which is reported as unspoken."""
    before, after = text_before(match), text_after(match)
    aside = match[0] == "–" and re.match(r"\d+ [^–\d]*\w–", after)
    if aside or (re.search(r"\b\d{4} $", before) and re.match(r"\d{4}\b", after)):
        return None  # a dash
    if re.search(r"\d ?$", before) and family(language) in ("cmn", "zh", "yue"):
        return "减"
    return cldr.minus(language) or "-"


@RULES.add(r"(?:(?<=[\d%])|(?<=\d )(?=. ))[-–—~～](?= ?\d)")
def _range(match: Match, language: str) -> str | None:
    """Read the dash of a range or a rising score, but not of a code or a telephone number."""
    first = re.search(r"(?<![-\dA-Za-z])([1-9]\d{0,8})(?:[.,:]\d+)?%? ?$", text_before(match))
    last = re.match(r" ?([1-9]\d{0,8})(?![-\d])", text_after(match))
    if not (first and last and int(first[1]) < int(last[1])):
        return None
    dialled = len(last[1]) > max(len(first[1]), 3) and not last[1].endswith("0")
    return None if dialled else _RANGE_WORDS.get(family(language))


@RULES.add(r"[<>~](?= ?\d)|(?:(?<=\d)|(?<=\d ))[*^](?= ?\d)")
def _sign(match: Match, language: str) -> str:
    """Keep a sign beside a number as a word, so that eSpeak NG names it or it is reported."""
    return match[0].replace("*", "×")


@INITIALS.add(r"[^\W\d_](?:\.[^\W\d_])*(?=\.)")
def _initials(match: Match, language: str) -> tuple[str, Dot] | None:
    if len(match[0]) > 1:
        return match[0].replace(".", " "), Dot.BEFORE_CAPITAL
    return (match[0], Dot.NEVER) if match[0].isupper() else None
