"""Numbers that head a part of a book, in any language."""

import re

from fastspeech.text.normalization.rule import END, Match, text_after, text_before, word_before

HEADING = re.compile(
    r"(?i)chapitre|tome|acte|scène|livre|partie|titre|article|volume|kapitel|band|teil|akt|buch"
    r"|abschnitt|artikel|siglos?|cap[ií]t[ou]lo|tomo|acto|atto|libro|livro|parte|séculos?"
    r"|hoofdstuk|deel|глава|том|часть"
)
_ENGLISH_HEADING = re.compile(
    r"(?i)act|book|ch|chap|chapter|day|episode|lesson|module|part|scene|season|section|step|track"
    r"|unit|vol|volume|week"
)
PADDED_NUMBER = rf"0+([1-9]\d?){END}(?![-.,:/]\d)"  # as in "Chapter 01"
_LINE_START = re.compile(r"(?:\A|\n *\n|\x01)\s*\Z")
_BEFORE_A_TITLE = re.compile(r"(?:[.:] | [-–—] |\.?\n) *[\"']?[^\W\d_a-z]")


def stands_alone(match: Match) -> bool:
    """Return whether the match is a paragraph of its own, with more text after it."""
    opens = _LINE_START.search(text_before(match))
    return bool(opens and re.match(r"[.:)]? *(?:\n *\n|\x01)\s*\S", text_after(match)))


def opens_a_title(match: Match) -> bool:
    """Return whether the match numbers the line that it starts, as in "IV. The House"."""
    opens = _LINE_START.search(text_before(match))
    return bool(opens and _BEFORE_A_TITLE.match(text_after(match)))


def is_heading_number(match: Match) -> bool:
    """Return whether the match numbers a chapter, a section or the like."""
    before = word_before(match)
    named = HEADING.fullmatch(before) or _ENGLISH_HEADING.fullmatch(before)
    return bool(named) or stands_alone(match) or opens_a_title(match)
