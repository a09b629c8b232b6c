"""Headings, scene breaks and emphasis, which each kind of prose marks in the same way.

A format's reader writes these marks into its text, and `to_document` takes them out again.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fastspeech.text.document import WITHOUT_MARKS, Document, Style
from fastspeech.text.markup.ssml.attribute_values import emphasis

PARAGRAPH = "\n\n"
STRESSED = "\x04"  # opens each emphasised word
SCENE = "\x05"  # stands on a line of its own, for a rule or a row of stars
CHAPTER = "\x06"  # opens the paragraph that a book's contents point to
HEADINGS = "\x11\x12\x13\x14\x15\x16"  # by level; each closes a paragraph that is a heading
MAX_STRESSED_WORDS = 5  # more is a quotation or a title

# The whole silence at the usual pace. That between paragraphs is about 0.8 s.
_HEADING_SECONDS = 1.3
_SECTION_SECONDS = 2.0
_CHAPTER_LEVEL = 2  # the first level is often the book's title, or its parts
_MARK = re.compile(f"[{STRESSED}{SCENE}{CHAPTER}{HEADINGS}]")
_HEADING_END = re.compile(f"[{HEADINGS}]")
_STRESSED_WORD = re.compile(rf"[^\s{STRESSED}—–]*")
_WORD_START = re.compile(r"(?<!\S)(?!\d+[.)] )(?=\S)")  # but not of a list's number
_ORNAMENT = re.compile(
    rf"(?m)^({CHAPTER}*)[^\S\n]*+(?:(?:[-*∗⁎✱✳#~•·◆◇♦=_—–][^\S\n]*+){{3,}}|(?:[⁂❦❧#] *+)+)$"
)


class Heading(NamedTuple):
    """A heading's level, from 1, and its text on one line."""

    level: int
    title: str


def stress(text: str) -> str:
    """Mark each word of the text as emphasised."""
    return _WORD_START.sub(STRESSED, text.replace(STRESSED, ""))


def find_headings(text: str) -> list[Heading]:
    """Return the headings that are marked in the text."""
    headings = []
    for mark in _HEADING_END.finditer(text):
        shown = _MARK.sub("", text[_paragraph_start(text, mark.start()) : mark.start()])
        title = " ".join(shown.translate(WITHOUT_MARKS).split())
        headings.append(Heading(HEADINGS.index(mark[0]) + 1, title))
    return headings


def to_document(text: str, headings: Sequence[Heading], contents: Sequence[str] = ()) -> Document:
    """Turn a text's marks into styles, pauses and chapters.

    `headings` has an entry for each heading's mark, and `contents` a title for each `CHAPTER`.
    With no contents, the main headings start the chapters.
    """
    text = _ORNAMENT.sub(rf"\1{SCENE}", text)
    document = Document(_MARK.sub("", text))
    levels = sorted(heading.level for heading in headings)
    deepest = 0 if contents else max([_CHAPTER_LEVEL, *levels[:2]])
    next_heading, next_title = iter(headings).__next__, iter(contents).__next__
    for earlier, mark in enumerate(_MARK.finditer(text)):
        place = mark.start() - earlier
        if mark[0] == STRESSED:
            word = _STRESSED_WORD.match(text, mark.end())
            end = place + len(_MARK.sub("", word[0] if word else ""))
            document.styles += [(place, emphasis(Style(), "moderate")), (end, Style())]
        elif mark[0] in HEADINGS:
            heading, start = next_heading(), _paragraph_start(document.text, place)
            # A heading that follows another is its subtitle, and keeps that one's shorter pause.
            document.pauses.setdefault(start - len(PARAGRAPH), _SECTION_SECONDS)
            document.pauses[place] = _HEADING_SECONDS
            if heading.level <= deepest and heading.title:
                document.chapters[start] = heading.title
        else:
            document.pauses[place] = _SECTION_SECONDS
            if mark[0] == CHAPTER:
                document.chapters[place] = next_title()
    return document


def _paragraph_start(text: str, place: int) -> int:
    found = text.rfind(PARAGRAPH, 0, place)
    return found + len(PARAGRAPH) if found >= 0 else 0
