"""English abbreviations, initialisms and Roman numerals."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.pauses import OPENER
from fastspeech.text.rules import numbers
from fastspeech.text.rules.rule import END, Match, Rules, either, table, text_after, word_before

RULES = Rules()

_TITLES = table("mr mister, mrs missus, dr doctor, prof professor, sgt sergeant, vs versus")
_TITLES_BEFORE_NAMES = table(
    "Ms miz, St saint, Mt mount, Ft fort, Capt captain, Col colonel, Gen general, Lt lieutenant, "
    "Maj major, Cpl corporal, Adm admiral, Rev reverend, Hon honorable, Fr father, Gov governor, "
    "Sen senator, Rep representative, Pres president, Messrs messers"
)
_STREETS = table("St street, Dr drive")
_BEFORE_NUMBERS = table(
    "no number, nos numbers, vol volume, fig figure, ch chapter, sec section, p page, pp pages, "
    "eq equation, art article, apt apartment, ext extension, est established, ca circa, c circa, "
    "tel telephone, pt part, op opus"
)
_LEADING = table("e.g for example, i.e that is, cf compare, viz namely, approx approximately")
_TRAILING = table(
    "etc et cetera, jr junior, sr senior, inc incorporated, ltd limited, corp corporation, "
    "dept department, ave avenue, blvd boulevard, rd road, bros brothers, govt government, "
    "misc miscellaneous, esq esquire, ph.d P H D, phd P H D"
)
_ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXLC])"
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
_NUMBERED = re.compile(
    "(?i)act|article|book|bowl|chapter|class|episode|level|part|phase|scene|section|stage|title|"
    "type|vol|volume|war"
)
_RULERS = re.compile(
    "Alexander|Benedict|Catherine|Charles|Edward|Elizabeth|Francis|Frederick|George|Gregory|Henry|"
    "Ivan|James|John|Leo|Louis|Mary|Napoleon|Nicholas|Paul|Peter|Philip|Pius|Richard|William"
)


@RULES.add(rf"(?:St|Dr){END}")
def _street(match: Match, language: str) -> tuple[str, Dot] | None:
    """After a name and before none, as in "Baker St. is long" or "Elm Dr. The house"."""
    before, after = word_before(match), text_after(match).lstrip(". ")
    named = (before[:1].isupper() or before[:1].isdigit()) and not OPENER.match(before)
    if named and (not after[:1].isupper() or OPENER.match(after)):
        return _STREETS[match[0]], Dot.BEFORE_CAPITAL
    return None


@RULES.add(rf"(?i:{either(*_TITLES)}){END}")
def _title(match: Match, language: str) -> tuple[str, Dot]:
    return _TITLES[match[0].lower()], Dot.NEVER


@RULES.add(rf"(?:{either(*_TITLES_BEFORE_NAMES)})(?=\.\s?[A-Z])|(?:Ms|St|Mt|Lt)(?= [A-Z])")
def _title_before_a_name(match: Match, language: str) -> tuple[str, Dot]:
    return _TITLES_BEFORE_NAMES[match[0]], Dot.NEVER


@RULES.add(rf"(?i:{either(*_BEFORE_NUMBERS)})(?=\. ?\d)")
def _before_a_number(match: Match, language: str) -> tuple[str, Dot] | None:
    if match[0] in ("C", "P", "art") or (match[0] == "no" and word_before(match) == "said"):
        return None
    return _BEFORE_NUMBERS[match[0].lower()], Dot.NEVER


@RULES.add(rf"(?i:{either(*_LEADING)}){END}|(?<=[a-z] )v(?=\. [A-Z])")
def _leading(match: Match, language: str) -> tuple[str, Dot]:
    return _LEADING.get(match[0].lower(), "versus"), Dot.NEVER


@RULES.add(rf"(?i:{either(*_TRAILING)}){END}|Co(?=\.)|(?<=\bet )al{END}")
def _trailing(match: Match, language: str) -> tuple[str, Dot]:
    said = {**_TRAILING, "co": "company", "al": "al"}[match[0].lower()]
    return said, Dot.BEFORE_CAPITAL if match[0] == "etc" else Dot.BEFORE_OPENER


@RULES.add(rf"w/o{END}|w/(?= )|(?i:n/a){END}|NYC{END}")
def _undotted(match: Match, language: str) -> str:
    return {"w/o": "without", "w/": "with", "n/a": "N A", "nyc": "N Y C"}[match[0].lower()]


@RULES.add(rf"[A-Za-z](?:\.[A-Za-z])+{END}(\.?'s{END})?")
def _dotted(match: Match, language: str) -> tuple[str, Dot]:
    letters = match[0].partition("'")[0].replace(".", "").upper()
    return " ".join(letters) + "'s" * bool(match[1]), Dot.BEFORE_OPENER


@RULES.add(rf"({_ROMAN})('s)?{END}(?!')")
def _roman(match: Match, language: str) -> str | None:
    numeral, before, after = match[1], word_before(match), text_after(match)
    values = [_ROMAN_VALUES[letter] for letter in numeral]
    number = sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))
    if match.string[match.start() - 2 : match.start()] == ". " and before.lower() != "vol":
        before = ""  # it ends another sentence
    if _RULERS.fullmatch(before) and number < 30:
        pronoun = numeral == "I" and not match[2] and not re.match(r"[,;]|\.$| of | \(|$", after)
        initial = len(numeral) == 1 and re.match(r"\. [A-Z]", after)
        said = f"the {numbers.in_words(number, language, 'ordinal')}"
        return None if pronoun or initial else said + (match[2] or "")
    if _NUMBERED.fullmatch(before):
        clear = numeral not in ("C", "L") and (numeral != "I" or before.istitle())
    else:
        clear = len(numeral) > 1 and number < 40 and numeral not in ("IV", "XX", "XXX", "XI", "VI")
    if clear:
        return numbers.in_words(number, language) + (match[2] or "")
    # eSpeak NG would say "Roman four".
    return " ".join(numeral) + (match[2] or "") if len(numeral) > 1 else None


@RULES.add(rf"([A-Z]{{2,6}})'?s{END}")
def _plural_initialism(match: Match, language: str) -> str:
    """eSpeak NG drops the ending of "CPUs". "PINs" and "NASA's" are said as words."""
    word = re.search("[^AEIOU][AEIOU][^AEIOU]", match[1])
    return f"{match[1] if word else ' '.join(match[1])}'s"


@RULES.add(
    r"(?:[B-HJ-Z]|A(?=[.\d&-]| [A-Z]\b(?!'))"
    rf"|(?<=[a-z&] )A|(?<=[\d&])A|(?<=\b[B-HJ-Z] )A){END}(?!')"
)
def _letter(match: Match, language: str) -> tuple[str, Dot]:
    """An initial, or an "A" that is not the article."""
    return match[0], Dot.BEFORE_OPENER
