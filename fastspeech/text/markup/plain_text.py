"""Mending text that was copied from a page: its HTML entities, its broken words and its lists."""

import html.entities
import re
from itertools import pairwise

from fastspeech.common.languages import family
from fastspeech.text.cleaning import clean
from fastspeech.text.document import SENTENCE
from fastspeech.text.g2p.heteronyms import tagger
from fastspeech.text.markup import layout
from fastspeech.text.normalization.headings import HEADING

_ENTITY = re.compile(r"&(?:amp;)*(?:[A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\dA-Fa-f]{1,6});")
_BROKEN = re.compile(r"(?<![\w-])([\w-]*[^\W\d_])[-‐¬] *\n *(?=([^\W\d_]+)(-(?! *\n))?)")
_CONJUNCTIONS = {"en": ("and", "or"), "de": ("und", "oder"), "sv": ("och",), "da": ("og",)}
_COMMON = 8000  # the rank of a word
_ITEM = re.compile(
    rf"(?m)^{SENTENCE}? *(?:\(?(?P<label>\d{{1,3}}|[A-Za-z]|[ivx]+|[IVX]+)[.)]|[-*•◦▪‣·]"
    r"|(?=[A-Z][a-z]+ (?P<step>\d{1,3}):))(?(step)| +)(?P<text>\S.*)(?=(?P<end>\n[A-Z])?)"
)
_NUMBER = (
    r"(?:\d{1,3}|[IVXLC]{1,8}|(?i:(?:(?:twen|thir|for|fif|six|seven|eigh|nine)(?:ty|teen)|fourteen"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|-){1,4}"
    r"|the [a-z]+(?:st|nd|rd|th)))"
)
_CHAPTER_LINE = (
    rf"(?=[^\W\d_a-z])(?:(?i:chapter|part|book|act|{HEADING.pattern.removeprefix('(?i)')}) +"
    rf"{_NUMBER}(?:(?:[.:]| ?[-–—]{{1,3}}) ?[^\n]{{0,70}}| +[^\W\d_a-z][^\n.]{{0,70}})?"
    r"|(?i:prologue|epilogue|preface|foreword|afterword|introduction)\.?|[IVXL]{1,8}\.?) *$"
)
# It follows a blank line or a sentence, and may have its title on a second line. In a list of
# contents, another follows it at once.
_CHAPTER = re.compile(
    rf"(?m)(?:\A|(?<=\n\n)|(?<=[.?!\"”’*]\n)) *+(?P<heading>{_CHAPTER_LINE})"
    rf"(?!\n *(?:{_CHAPTER_LINE}|[a-z]))(?P<title>\n.{{0,69}}[^\s.](?=\n\n))?\n+(?=.*\S)"
)


def mark_headings(text: str) -> str:
    """Make a heading of each line such as "Chapter 4" or "PART TWO: The Sea"."""

    def marked(match: re.Match[str]) -> str:
        apart = not match.start() or text.endswith(layout.PARAGRAPH, 0, match.start())
        title = f"\n{SENTENCE}{match['title'].strip()}" if match["title"] else ""
        heading = match["heading"].rstrip() + title + layout.HEADINGS[0] + layout.PARAGRAPH
        return heading if apart else "\n" + heading

    return _CHAPTER.sub(marked, re.sub(r"(?m)^ +$", "", text))


def unescape_entities(text: str) -> str:
    def character(entity: re.Match[str]) -> str:
        name = re.sub("^&(?:amp;)+(?=.)", "&", entity[0])  # a page may escape its escapes
        known = name[1] == "#" or name[1:] in html.entities.html5
        return clean(html.unescape(name)) if known else entity[0]

    return _ENTITY.sub(character, text)


def _keeps_hyphen(first: str, second: str, language: str) -> bool:
    """Return whether a hyphen at a line's end belongs to the word: "well-known", "pre- and"."""
    if "-" in first or (second[0].isupper() and not first.isupper()):
        return True
    first, second = first.lower(), second.lower()
    conjunction = second in _CONJUNCTIONS.get(family(language), ())
    if family(language) != "en":
        return conjunction
    rank = tagger.vocabulary()
    common = all(rank.get(part, _COMMON) < _COMMON for part in (first, second))
    words = common and len(second) > 2 and (len(first) > 2 or first == "so")
    return (words or conjunction) and first + second not in rank


def dehyphenate(text: str, language: str) -> str:
    """Join the words that are broken at the end of a line."""

    def joined(match: re.Match[str]) -> str:
        first, second, more = match.groups()
        return first + "-" if more or _keeps_hyphen(first, second, language) else first

    return _BROKEN.sub(joined, text) if re.search("[-‐¬] *\n", text) else text


def add_list_pauses(text: str) -> str:
    """Make each item of a list a sentence, with a shorter pause after its number or letter.

    One such line alone is left as it is: more often, it is a sentence that happens to wrap there.
    """
    listed: set[int] = set()
    for item, following in pairwise(_ITEM.finditer(text)):
        label, next_label = (each["label"] or each["step"] for each in (item, following))
        # Letters from elsewhere in the alphabet are initials.
        opens = not label or label.isdecimal() or label in ("a", "A", "i", "I")
        if (opens or item.start() in listed) and _follows(label, next_label):
            listed |= {item.start(), following.start()}

    def paused(item: re.Match[str]) -> str:
        if item.start() not in listed:
            return item[0]
        label = f"{item['label']}) " if item["label"] else ""
        return SENTENCE + label + item["text"] + (SENTENCE if item["end"] else "")

    return _ITEM.sub(paused, text)


def _follows(label: str | None, following: str | None) -> bool:
    """Return whether `following` is the next label after `label` in a list. A bullet is None."""
    if not (label and following):
        return label is following
    if label.isdecimal() and following.isdecimal():
        return int(following) == int(label) + 1
    if len(label) == len(following) == 1:
        return label != "I" and ord(following) == ord(label) + 1
    return not (label + following).lower().strip("ivx")
