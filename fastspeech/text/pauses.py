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
# The end of a quotation or an aside within its sentence, as in: "Is it far?" she asked.
_INNER_END = re.compile(r"[?!]\.{0,3} ?(?:[\"'»«)]+,?| [-–—]|[—–]) *\n? *(?:[-–—] )?")
_TAG = re.compile(
    r"(?:I|(?:(?:Mr|Mrs|Ms|Dr)\.? )?[A-Z]\w+(?: [A-Z]\w+)?) (?:said|says|asks?|(?:ask|answer|call"
    r"|demand|exclaim|gasp|mutter|murmur|repeat|scream|shout|snapp|whisper|wonder|yell)ed|cried"
    r"|inquired|replied)(?:[,.;]| \w+ly\b| (?:him|her|me|them|again|as|in|with|at)\b)"
)


def ends_paragraph(gap: str) -> bool:
    return gap.count("\n") > 1


def pause_for(gap: str, dot: Dot, following: str) -> str:
    """Return the pause for the text between two words: "", ",", ".", "?" or "!".

    `following` is the start of the text after the gap.
    """
    if gap.startswith(".") and not gap.startswith("..") and following:
        ends = {
            Dot.ALWAYS: True,
            Dot.BEFORE_CAPITAL: following[0].isupper(),
            Dot.BEFORE_OPENER: bool(OPENER.match(following)),
            Dot.NEVER: False,
        }
        gap = gap if ends[dot] else gap[1:]
    if _INNER_END.fullmatch(gap) and (following[:1].islower() or _TAG.match(following)):
        return ","
    for marks, pause in _ENDS:
        if marks.search(gap):
            return pause
    if ends_paragraph(gap) or SENTENCE in gap:
        return "."
    return "," if _BREAK.search(gap) else ""
