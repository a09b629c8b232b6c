"""Languages other than English. eSpeak NG reads their numbers, once each is a single word."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.languages import family
from fastspeech.text.rules.numbers import in_words
from fastspeech.text.rules.rule import END, Match, Rules, table

RULES, INITIALS = Rules(), Rules()

_MAX_DIGITS = 12  # the most that every eSpeak NG language has words for
_NUMBER = r"(?:[1-9]\d{0,2}(?:[ ']\d{3})+(?!\d)|\d+)(?:[.,]\d+)*"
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
_CLOSING = table("usw und so weiter, etc etc, ecc eccetera, enz enzovoort")


def ordinal(number: int, language: str) -> str | None:
    """None where we have no ordinals."""
    try:
        return in_words(number, language, "ordinal")
    except (NotImplementedError, OverflowError):
        return None


@RULES.add(rf"[a-z]\. ?[A-Za-z]{{1,2}}(?=\.)|[A-Za-z]{{1,4}}{END}(?!['-])")
def _abbreviation(match: Match, language: str) -> tuple[str, Dot] | None:
    short, dotted = match[0].replace(" ", ""), match.string.startswith(".", match.end())
    if dotted and short in _CLOSING:
        return _CLOSING[short], Dot.BEFORE_CAPITAL
    said = _TITLES.get(family(language), {}).get(short)
    return (said, Dot.NEVER) if said and (dotted or len(short) > 1) else None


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


@RULES.add(rf"(2[0-4]|[01]?\d)(?: ?h ?([0-5]\d)| ?h|:([0-5]\d)){END}(?!')")
def _french_time(match: Match, language: str) -> str | None:
    hour, minute = int(match[1]), int(match[2] or match[3] or 0)
    said = f"{'une heure' if hour == 1 else f'{hour} heures'} {minute or ''}"
    return said if family(language) == "fr" else None


@RULES.add(r"(\d\d?):(\d\d)(?!\d)")
def _time(match: Match, language: str) -> str:
    return f"{int(match[1])} {int(match[2]) or ''}"


def _joined(number: str) -> str:
    number = re.sub("[ ']", "", number)
    too_long = re.search(rf"\d{{{_MAX_DIGITS + 1}}}", number)
    return " ".join(re.findall(r"\d", number)) if too_long and number.isdecimal() else number


@RULES.add(rf"(R\$|[$€£¥₹₽]) ?({_NUMBER})|({_NUMBER}) ?([$€£¥₹₽])(?!\d)")
def _money(match: Match, language: str) -> str:
    """In the order that it is said: "3 € 50"."""
    sign, amount = match[1] or match[4], _joined(match[2] or match[3])
    whole, cents = (
        (amount[:-3], int(amount[-2:])) if re.search(r"[.,]\d\d$", amount) else (amount, 0)
    )
    sign = sign.replace("R$", "real" if whole == "1" else "reais")
    return f"{whole} {sign} {cents or ''}"


@RULES.add(rf"({_NUMBER}) ?%")
def _chinese_percentage(match: Match, language: str) -> str | None:
    return f"百 分 之 {match[1]}" if family(language) in ("cmn", "yue", "zh") else None


@RULES.add(rf"((?<![\w.-])-)?({_NUMBER})(?:\.?([ºª]))?")
def _number(match: Match, language: str) -> str:
    return (match[1] or "") + _joined(match[2]) + (match[3] or "")


@INITIALS.add(r"[^\W\d_](?:\.[^\W\d_])*(?=\.)")
def _initials(match: Match, language: str) -> tuple[str, Dot] | None:
    if len(match[0]) > 1:
        return match[0].replace(".", " "), Dot.BEFORE_CAPITAL
    return (match[0], Dot.NEVER) if match[0].isupper() else None
