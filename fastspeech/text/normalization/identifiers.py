"""English numbers that name and do not count: telephones, PINs, postcodes, parts and plans."""

import re

from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.electronic import spell
from fastspeech.text.normalization.quantities import is_followed_by_unit
from fastspeech.text.normalization.rule import END, Match, Rules, either, text_after, text_before
from fastspeech.text.normalization.signs import is_arithmetic

RULES = Rules()

_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|P[AR]|RI|S[CD]|"
    "T[NX]|UT|V[AT]|W[AIVY]|Alabama|Alaska|Arizona|Arkansas|California|Colorado|Connecticut|"
    "Delaware|Florida|Georgia|Hawaii|Idaho|Illinois|Indiana|Iowa|Kansas|Kentucky|Louisiana|Maine|"
    "Maryland|Massachusetts|Michigan|Minnesota|Mississippi|Missouri|Montana|Nebraska|Nevada|"
    "Hampshire|Jersey|Mexico|York|Carolina|Dakota|Ohio|Oklahoma|Oregon|Pennsylvania|Island|"
    r"Tennessee|Texas|Utah|Vermont|Virginia|Washington|Wisconsin|Wyoming|D\.C\.|N\.Y\."
)
_AFTER_A_STATE = re.compile(
    rf"\b(?:(?=[A-Z]\.?[A-Z])|[A-Z][a-z]+, (?:New |North |South |West |Rhode )?)(?:{_STATES}),? +$"
)
_NUMBER_OF = r"(?: number| no\.?| id)"
_CODE = (
    r"(?:pin|zip|otp|cv[vc]|id|(?:pass|post|zip|(?<!to ))code|password|combination"
    r"|(?:account|order|tracking|confirmation|reference|serial|routing|booking|ticket|policy|card"
    rf"|phone|member|customer|invoice|case){_NUMBER_OF})"
)
_AFTER_A_CUE = re.compile(
    rf"(?i)\b(?:(?:{_CODE}{_NUMBER_OF}?(?: (?:for|of|to) (?:[\w']+ ){{0,2}}[\w']+(?= is| was))?"
    r"(?: is| was| to| now|'s)*|ending in|ends in)[:=]?|call|dial|enter|extension|ext\.?) *#?$"
)
_BEFORE_A_CUE = re.compile(rf"(?i) (?:is|as) (?:your|the|my) (?:[\w-]+ ){{0,2}}{_CODE}\b")
_AFTER_A_LABEL = re.compile(
    r"\b(?:(?i:unit|room|rack|seat|model|form|flight|apt|apartment|suite|bay|bin|gate|sku"
    r"|figure|fig|invoice|ticket|docket|locker|no(?=\.)"
    r"|(?:case|order|part|lot) number)|Table|Case|Lot)\.? *#?$"
)
_EXTENSION = r"(?: ?x(?P<extension>\d{1,5}))?"


def digit_groups(text: str) -> str:
    """Read a number digit by digit, with a pause between its groups."""
    groups = ", ".join(map(numbers.digits, re.findall(r"\d+", text)))
    return f"plus {groups}" if text.startswith("+") else groups


@RULES.add(
    r"((?:\+?1[-. ]?\(?[2-9]\d\d|\(?8(?:00|33|44|55|66|77|88))\)?[-. ](?:\d{3}[-.])?)"
    rf"((?=[\d-]{{0,8}}[A-Z][A-Za-z])[A-Za-z\d]+(?:-[A-Za-z\d]+)*){END}"
)
def _number_in_letters(match: Match, language: str) -> str | None:
    """Read a telephone number such as 1-800-FLOWERS."""
    if len(re.sub(r"\W", "", match[0])) < 10 or not re.search(r"[-()]", match[1]):
        return None
    parts = re.findall(r"[A-Z]+|\d", match[2].upper())
    said = (
        part.lower() if re.search("[AEIOUY].|.[AEIOUY]", part) else spell(part) for part in parts
    )
    return f"{digit_groups(match[1])}, {' '.join(said)}"


@RULES.add(
    r"(?P<number>\+\d{1,3}(?:[-. ]?\(?\d{1,4}\)?){2,5}(?<=\d\d)"  # with a country's code
    r"|(?:1[-. ]?(?=\()|1[-. ])?"
    r"(?:\(\d{3}\)[-. ]?|\d{3}(?:[-–./ ]| - ))\d{3}(?:[-–. ]| - )\d{4}(?:-\d+)*"
    r"|\(?0\d{1,4}\)?[- ]\d{3,4}[- ]?\d{3,4}"
    r"|[2-9]\d\d-\d\d(?!00|50)\d\d(?:-\d+)*"  # not a range such as 500-1000
    r"|(?!\d{4}-\d\d-\d\d(?![-\d])|\d\d?-\d\d?-\d{4}\b)\d{1,9}(?:-\d+){2,})"  # not a date
    rf"(?!\d|-[A-Z]){_EXTENSION}"
)
def _phone_number(match: Match, language: str) -> str | None:
    number = match["number"]
    fewest = 8 if number.startswith("+") else 7
    if sum(map(str.isdecimal, number)) < fewest or is_arithmetic(match):
        return None
    extension = match["extension"] and f", extension {numbers.digits(match['extension'])}"
    return digit_groups(number) + (extension or "")


@RULES.add(rf"(?:\d{{3,}}(?:[- ]\d{{3,}})*|\d\d(?:-\d\d)+){END}(?![-,.]?\d|%)")
def _code(match: Match, language: str) -> str | None:
    """Read a postcode, a PIN or the like digit by digit, if the words around it say what it is."""
    before = text_before(match)
    postcode = re.fullmatch(r"\d{5}(?:-\d{4})?", match[0]) and _AFTER_A_STATE.search(before)
    named = (postcode or _AFTER_A_CUE.search(before)) and not is_followed_by_unit(match)
    return digit_groups(match[0]) if named or _BEFORE_A_CUE.match(text_after(match)) else None


@RULES.add(
    rf"(?:[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}}(?<![AP]M|[KMGT]B)|[A-Z]\d[A-Z] \d[A-Z]\d){END}"
)
def _british_or_canadian_postcode(match: Match, language: str) -> str:
    return ", ".join(map(spell, match[0].split()))


@RULES.add(
    rf"(?=[A-Z-]{{0,20}}\d)[A-Z\d]{{1,8}}(?:-[A-Z\d]{{1,8}})+(?:-[a-z])?{END}(?![.,:/]\d|-[a-z]|%)"
)
def _hyphenated_code(match: Match, language: str) -> str | None:
    """Read a code such as "3-18-C". Two parts are a range, unless a label comes before them."""
    parts = match[0].split("-")
    labelled = _AFTER_A_LABEL.search(text_before(match))
    if sum(bool(re.search(r"\d", part)) for part in parts) < 2 or is_arithmetic(match):
        return None
    if len(parts) < 3 and (not labelled or is_followed_by_unit(match)):
        return None

    def say(piece: str) -> str:
        if not piece.isdecimal():
            return piece if len(piece) > 3 else spell(piece)
        return numbers.cardinal(piece, language) if len(piece) < 3 else numbers.digits(piece)

    return ", ".join(" ".join(map(say, re.findall(r"\d+|\D+", part))) for part in parts)


_PLANS = either("401k", "401a", "403b", "457b", "501c")


@RULES.add(
    rf"(?:\d{{1,4}}(?:\((?:[a-zA-Z]|\d\d?)\))+|(?:40[138]|457|501) \([a-z]\)"
    rf"|(?<![$€£])(?i:{_PLANS})\d?)"
    rf"(?P<plural>'?s)?(?<!\d\(s\))(?:(?<=\))|{END})"
)
def _clause_of_a_law(match: Match, language: str) -> str | None:
    """Read a clause of a law, such as 401(k) or 501(c)(3)."""
    number, *rest = re.findall(r"\d+|[a-zA-Z]", match[0].removesuffix(match["plural"] or ""))
    if not rest[0].isalpha():
        return None
    said = (numbers.cardinal(part, language) if part.isdecimal() else part.upper() for part in rest)
    ending = "'s" if match["plural"] else ""
    return f"{numbers.in_pairs(number, language)} {' '.join(said)}{ending}"
