"""Removing the marks of footnotes, citations and page numbers, which a reader does not say."""

import logging
import re

from fastspeech.common.listing import first_few
from fastspeech.common.notices import notify

log = logging.getLogger(__name__)

RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_CLOSING = r"[.,;:!?…”’\"»]"
_NUMBERS = r"\[[1-9]\d{0,2}(?:(?:, ?|[-–])\d{1,3})*\]"
_CITATIONS = rf"(?:{_NUMBERS}|\[[a-z]\](?![^\W\d]))"
_MARK = re.compile(
    # These can be nothing else: Markdown's, Project Gutenberg's and Wikipedia's.
    r"(?m)^\[\^[\w-]{1,40}\]:|\[\^[\w-]{1,40}\]"
    r"|\[(?i:(?:pg|page|p)\.? ?(?:\d{1,4}|[ivxlc]{1,8})|(?:note|nb) \d{1,3}|edit"
    r"|(?:citation|clarification) needed)\]"
    # After a word it may be an index, as in "x[1]" or "rows[2] = 0".
    rf"|(?:(?<={_CLOSING})|(?<=[\w%]\))){_CITATIONS}+"
    rf"|(?:(?<=[^\W\d_]{{3}})|(?<=\d{{4}}))(?:{_NUMBERS})+(?!\[| ?[-+*/<>!]?=|\.\w|\()"
    rf"|(?<=[.!?] )(?:{_NUMBERS})+(?= [A-Z]|$)"
    # After a number, a letter or a unit it is a power.
    rf"|(?<={_CLOSING})(?:[{RAISED_DIGITS}]+|\^\d{{1,3}}\b|[†‡]+)(?!\w)"
    rf"|(?<=[^\W\d_]{{4}})(?<!inch|ches|foot|feet|yard|ards|mile|iles|eter|ters|etre|tres)"
    rf"(?<!cond|onds)(?:[{RAISED_DIGITS}]+|[†‡]+)(?![\w{RAISED_DIGITS}]| ?[-+=×*/])"
)


def remove_footnote_marks(text: str) -> str:
    """Return the text without its marks of footnotes, citations and pages, and give a notice."""
    if marks := _MARK.findall(text):
        message = f"Leaving out the marks of footnotes and pages: {first_few(marks, 3)}"
        notify(log, "footnote marks", message)
    return _MARK.sub("", text) if marks else text
