"""Roman numerals: their values, and how English reads them."""

import re
import unicodedata

from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.headings import opens_a_title, stands_alone
from fastspeech.text.normalization.monarchs import MONARCHS
from fastspeech.text.normalization.rule import END, Match, Rules, text_after, text_before

RULES = Rules()

_CAPITALS = (
    r"(?=[IVXLCDM])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})(?<=[IVXLCDM])"
)
NUMERAL = rf"(?:{_CAPITALS}|{_CAPITALS.lower()}|[Ⅰ-ⅿ]+)"
_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_ALSO_WORDS = ("IV", "VI", "XI", "XX", "XXX")
_EARLIER = rf"(?:{NUMERAL}(?:,? (?:and|or|to|through|&) |, | ?[-–] ?))*$"
_AFTER_A_HEADING = re.compile(
    r"\b((?i:act|annex|appendi(?:x|ce)|article|book|bowl|canto|category|chapter|class|clause"
    r"|division|episode|grade|item|level|mark|page|paragraph|part|phase|plate|point|psalm|round"
    r"|scene|schedule|season|section|stage|step|table|tier|title|type|volume|war)[sS]?"
    rf"|(?i:vols?|ch|chap|pp?|fig|pt|sec|mk)\.|Vol|Mk|Vatican|Apollo) {_EARLIER}"
)
_AFTER_A_MONARCH = re.compile(
    rf"\b(?:(?i:{MONARCHS})|(?:King|Queen|Pope|Tsar|Czar|Emperor|Empress|Sultan|Pharaoh|Prince|Kaiser)"
    rf"(?: [A-Z]\w+){{1,2}}|(?:{MONARCHS})(?: [A-Z]\.)? (?P<surname>[A-Z][a-z]+),?) $"
)
_AFTER_A_NAME = re.compile(r"(?:[a-z] [A-Z][a-z]+|^[A-Z][a-z]{4,}) $")
_BEFORE_AN_ERA = re.compile(
    rf"(?:(?: and | to | ?[-–] ?){NUMERAL})?"
    r"[- ](?i:centur|dynast|olympi|congress|amendment|millenni)"
)
_AFTER_A_DATE_WORD = re.compile(r"(?i)(?:\b(?:in|since|year|anno|dated|copyright|established)|©) $")


def value(numeral: str) -> int:
    values = [_VALUES[letter] for letter in unicodedata.normalize("NFKC", numeral).upper()]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


def is_unambiguous(numeral: str) -> bool:
    """Return whether a numeral can hardly be a word or initials, as "MIX", "CD" and "I" can."""
    if not numeral.isascii():
        return True
    small = len(numeral) > 1 and value(numeral) < 40 and numeral.upper() not in _ALSO_WORDS
    likely = len(numeral) == 4 and numeral.isupper() and not 400 <= value(numeral) < 1900
    return small or likely or len(numeral) > 4


def is_chapter_number(match: Match) -> bool:
    """Return whether the match's first group is a chapter's number with no word for "chapter"."""
    numeral = match[1]
    if not numeral.isupper() or value(numeral) >= 100:
        return False
    return stands_alone(match) or (len(numeral) > 1 and opens_a_title(match))


def _is_list_label(match: Match) -> bool:
    """Return whether the numeral labels an item, as in "(iv)". After "(h)", "(i)" is a letter."""
    numeral, earlier = match[1], text_before(match, 2000)
    if not text_after(match).startswith(")") or not re.search(r"(?:^|[\n\x01(])$", earlier):
        return False
    letter = chr(ord(numeral[0]) - 1)
    return value(numeral) < 40 and (len(numeral) > 1 or not re.search(rf"\b{letter}\)", earlier))


def _numbers_a_noun(numeral: str, before: str, after: str) -> bool:
    """Return True for "chapter iv" and "Rocky IV", but not "the part I liked" or "the book CD"."""
    if not (noun := _AFTER_A_HEADING.search(before)):
        return numeral in ("IV", "VI", "XI") and bool(_AFTER_A_NAME.search(before))
    if numeral in ("I", "i"):
        listed, titled = before[noun.end(1) :].strip(), noun[1].istitle() and numeral == "I"
        goes_on = re.match(r",? (?!(?:and|or|to|through|of|is|in|[ivx]+)\b)[a-z]", after)
        return not goes_on or (titled and not listed)
    return value(numeral) < (50 if len(numeral) == 1 else 200)


def _is_regnal_number(numeral: str, before: str, after: str) -> bool:
    monarch = _AFTER_A_MONARCH.search(before)
    if not monarch or not numeral.isupper() or value(numeral) >= 30:
        return False
    if _AFTER_A_HEADING.search(before):
        return False
    pronoun = numeral == "I" and not re.match(r"'s|[,;]|\.(?!\w)| of | \(|$", after)
    initial = numeral in ("I", "V", "X") and (monarch["surname"] or re.match(r"\. [A-Z]", after))
    return not (pronoun or initial)


@RULES.add(rf"({NUMERAL})(?:('s)|(th|st|nd|rd))?{END}(?!')")
def _roman(match: Match, language: str) -> str | None:
    numeral, number, possessive = match[1], value(match[1]), match[2] or ""
    before, after = text_before(match), possessive + text_after(match)
    if _is_regnal_number(numeral, before, after):
        return f"the {numbers.in_words(number, language, 'ordinal')}{possessive}"
    if match[3] or _BEFORE_AN_ERA.match(after):
        nth = numbers.in_words(number, language, "ordinal")
        return nth if numeral.isupper() and number < 50 and nth.endswith(match[3] or "") else None
    dated = is_unambiguous(numeral) or (len(numeral) > 2 and _AFTER_A_DATE_WORD.search(before))
    if 1400 <= number <= 2100 and dated:
        return numbers.year(str(number), language) + possessive
    labels = _numbers_a_noun(numeral, before, after) or _is_list_label(match)
    if is_unambiguous(numeral) or labels or is_chapter_number(match):
        return numbers.in_words(number, language) + possessive
    # eSpeak NG would say "Roman four".
    spelled = len(numeral) > 1 and number < (400 if numeral.isupper() else 50)
    return " ".join(numeral.upper()) + possessive if spelled else None
