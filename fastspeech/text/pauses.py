"""The pause that the punctuation between two words asks for."""

import re

from fastspeech.text.document import SENTENCE, Dot

SENTENCE_ENDS = (".", "?", "!")
# English words that are far more often the start of a sentence than a part of a name.
OPENER = re.compile(
    r"(?:A|After|All|An|And|As|At|But|For|He|Her|His|How|However|I|If|In|It|Its|My|No|Now|On|Our|"
    r"She|So|That|The|Their|Then|There|These|They|This|We|What|When|Where|Who|Why|Yes|You)\b(?!\.)"
)

_ENDS = (
    (re.compile("[?？؟፧]"), "?"),
    (re.compile("[!！]"), "!"),
    (re.compile("[.。．।॥۔።։။។]"), "."),
)
_BREAK = re.compile(r"[,;:()\[\]{}—–―•،؛、，；：（）፣]|--|\s-|-\s")


def ends_paragraph(gap: str) -> bool:
    return gap.count("\n") > 1


def pause_for(gap: str, dot: Dot, following: str) -> str:
    """One of "", ",", ".", "?" and "!". `following` is the text after the gap, or its start."""
    if gap.startswith(".") and not gap.startswith("..") and following:
        ends = {
            Dot.ALWAYS: True,
            Dot.BEFORE_CAPITAL: following[0].isupper(),
            Dot.BEFORE_OPENER: bool(OPENER.match(following)),
            Dot.NEVER: False,
        }
        gap = gap if ends[dot] else gap[1:]
    for marks, pause in _ENDS:
        if marks.search(gap):
            return pause
    if ends_paragraph(gap) or SENTENCE in gap:
        return "."
    return "," if _BREAK.search(gap) else ""
