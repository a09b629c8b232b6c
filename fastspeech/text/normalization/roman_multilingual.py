"""Roman numerals in languages other than English. eSpeak NG would say "Roman" with each."""

import re

from fastspeech.common.languages import family
from fastspeech.text.document import Dot
from fastspeech.text.normalization.headings import HEADING
from fastspeech.text.normalization.monarchs import MONARCHS, QUEENS
from fastspeech.text.normalization.multilingual import ordinal
from fastspeech.text.normalization.numbers import in_words
from fastspeech.text.normalization.roman import NUMERAL, is_chapter_number, is_unambiguous, value
from fastspeech.text.normalization.rule import END, Match, Rules, text_after, word_before

RULES = Rules()

_ERA = re.compile(r"\.? (?:век|secolo|wiek|Jahrh|stolet|század)")
_FEMININE = re.compile(f"{QUEENS}|(?i:la|della|nella|parte|глава|часть)")
_ALWAYS_ORDINAL = {"it", "ru", "uk", "be", "bg", "pl", "cs", "sk", "hu", "ro", "hr", "sr", "tr"}
# A monarch with a higher number takes a cardinal: "Louis quatorze".
_LAST_REGNAL_ORDINAL = {"es": 10, "pt": 10, "ca": 10, "fr": 1, "nl": 30}
_RUSSIAN_CASES = {"века": "genitive", "веке": "prepositional", "веку": "dative"}


def is_numeral(match: Match) -> bool:
    """Return whether the match's first group is a Roman numeral, not a word or an initial."""
    numeral, before = match[1], word_before(match)
    if not numeral.isascii() or (numeral.isupper() and is_unambiguous(numeral)):
        return True
    if HEADING.fullmatch(before) and value(numeral) < 50:
        return numeral.isupper() or len(numeral) > 1
    if not numeral.isupper() or value(numeral) >= 40:
        return False
    if _ERA.match(text_after(match)) or numeral in ("IV", "XX"):
        return True
    initial = len(numeral) == 1 and re.match(r"\.? [A-ZÀ-Þ][a-z]+\b(?! [a-z])", text_after(match))
    return bool(re.fullmatch(f"(?:{MONARCHS})s?", before)) and not initial


@RULES.add(rf"({NUMERAL})(er|re|ère|e|ème|ᵉ|è){END}")
def _french_ordinal(match: Match, language: str) -> str | None:
    number = value(match[1])
    if family(language) != "fr" or not match[1].isupper() or number >= 40:  # "Le", "Ce", "De"
        return None
    if (number == 1) != (match[2] in ("er", "re", "ère")):
        return None
    return "première" if match[2] in ("re", "ère") else ordinal(number, language)


@RULES.add(rf"({NUMERAL}){END}(?!')")
def _numeral(match: Match, language: str) -> tuple[str, Dot] | None:
    if is_chapter_number(match):
        return str(value(match[1])), Dot.ALWAYS
    if not is_numeral(match):
        return None
    number, code, before = value(match[1]), family(language), word_before(match)
    monarch = before.istitle() and not HEADING.fullmatch(before) and number < 30
    said = None
    if number < 100 and code in _ALWAYS_ORDINAL:
        said = ordinal(number, language)
        if code == "ru" and (case := _RUSSIAN_CASES.get(text_after(match)[1:5])):
            said = in_words(number, language, "ordinal", case=case)
    elif (monarch or before == "la") and number <= _LAST_REGNAL_ORDINAL.get(code, 0):
        said = ("de " if code == "nl" else "") + (ordinal(number, language) or "")
    if said and _FEMININE.fullmatch(before):
        said = re.sub("o$", "a", re.sub("ier$", "ière", re.sub("[ыо]й$", "ая", said)))
    return said or str(number), Dot.BEFORE_CAPITAL
