"""English abbreviations and initialisms."""

import re

from fastspeech.text.document import Dot
from fastspeech.text.normalization.rule import END, Match, Rules, either, table, word_before

RULES = Rules()
LETTERS = Rules()  # tried after Roman numerals, which are letters too

_TITLES = table("mr mister, mrs missus, dr doctor, prof professor, sgt sergeant, vs versus")
_TITLES_BEFORE_NAMES = table(
    "Ms miz, St saint, Mt mount, Ft fort, Capt captain, Col colonel, Gen general, Lt lieutenant, "
    "Maj major, Cpl corporal, Adm admiral, Rev reverend, Hon honorable, Fr father, Gov governor, "
    "Sen senator, Rep representative, Pres president, Messrs messers"
)
_BEFORE_NUMBERS = table(
    "no number, nos numbers, vol volume, fig figure, ch chapter, sec section, p page, pp pages, "
    "eq equation, art article, apt apartment, ext extension, est established, ca circa, c circa, "
    "tel telephone, pt part, op opus"
)
_LEADING = table("e.g for example, i.e that is, cf compare, viz namely, approx approximately")
_TRAILING = table(
    "etc et cetera, jr junior, sr senior, inc incorporated, ltd limited, corp corporation, "
    "dept department, ave avenue, blvd boulevard, rd road, hwy highway, pkwy parkway, "
    "bros brothers, govt government, misc miscellaneous, esq esquire, ph.d P H D, phd P H D"
)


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
    return " ".join(letters) + ("'s" if match[1] else ""), Dot.BEFORE_OPENER


@LETTERS.add(rf"([A-Z]{{2,6}})'?s{END}")
def _plural_initialism(match: Match, language: str) -> str:
    """Read the ending of "CPUs", which eSpeak NG drops. "PINs" and "NASA's" stay words."""
    word = re.search("[^AEIOU][AEIOU][^AEIOU]", match[1])
    return f"{match[1] if word else ' '.join(match[1])}'s"


@LETTERS.add(
    r"(?:[B-HJ-Z]|A(?=[.\d&-]| [A-Z]\b(?!'))"
    rf"|(?<=[a-z&] )A|(?<=[\d&])A|(?<=\b[B-HJ-Z] )A){END}(?!')"
)
def _letter(match: Match, language: str) -> tuple[str, Dot]:
    """Read an initial, or an "A" that is not the article, by its name."""
    return match[0], Dot.BEFORE_OPENER
