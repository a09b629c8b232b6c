"""Plain text as it was copied from a page: its entities, its broken words and its lists."""

import html.entities
import re
from itertools import pairwise

from fastspeech.text.cleaning import clean
from fastspeech.text.document import SENTENCE
from fastspeech.text.languages import family

_ENTITY = re.compile(r"&(?:amp;)*(?:[A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\dA-Fa-f]{1,6});")
_BROKEN = re.compile(r"(?<![\w-])([\w-]*[^\W\d_])[-‐¬] *\n *([^\W\d_]+)(-?)")
_CONJUNCTIONS = ("and", "or", "und", "oder", "en", "of", "och", "og")  # "pre- and post-war"
_LABEL = re.compile(r"(?m)^ *(?:\(?(\d{1,3}|[A-Za-z]|[ivx]+|[IVX]+)[.)]|[-*•◦▪‣·]) +(?=\S)")


def without_entities(text: str) -> str:
    def character(entity: re.Match[str]) -> str:
        name = re.sub("^&(?:amp;)+(?=.)", "&", entity[0])  # a page may escape its escapes
        known = name[1] == "#" or name[1:] in html.entities.html5
        return clean(html.unescape(name)) if known else entity[0]

    return _ENTITY.sub(character, text)


def _is_compound(first: str, second: str, language: str) -> bool:
    """Whether the hyphen would be there in the middle of a line too."""
    if "-" in first or (second[0].isupper() and not first.isupper()):
        return True
    if family(language) != "en":
        return False
    from fastspeech.text.heteronyms.tagger import vocabulary  # which reads words, as we do

    first, second, known = first.lower(), second.lower(), vocabulary()
    common = all(len(part) > 2 and known.get(part, 1e9) < 8000 for part in (first, second))
    return common and first + second not in known


def unhyphenated(text: str, language: str) -> str:
    """With each word whole that was broken at the end of a line."""

    def joined(match: re.Match[str]) -> str:
        first, second, more = match.groups()
        if second in _CONJUNCTIONS and family(language) != "en":
            return match[0]
        compound = more or second in _CONJUNCTIONS[:2] or _is_compound(first, second, language)
        return f"{first}{'-' * bool(compound)}{second}{more}"

    return _BROKEN.sub(joined, text) if re.search("[-‐¬] *\n", text) else text


def with_list_pauses(text: str) -> str:
    """Each item of a list as a sentence, with a shorter pause after its number or letter.

    One such line alone is more often a sentence that happens to wrap there.
    """
    labels = list(_LABEL.finditer(text))
    items = set()
    for label, following in pairwise(labels):
        if _follows(label[1], following[1]):
            items |= {label.start(), following.start()}

    def item(label: re.Match[str]) -> str:
        if label.start() not in items:
            return label[0]
        return SENTENCE + (f"{label[1]}) " if label[1] else "")

    return _LABEL.sub(item, text)


def _follows(label: str | None, following: str | None) -> bool:
    if not (label and following):
        return label is following
    if label.isdecimal() and following.isdecimal():
        return int(following) == int(label) + 1
    if len(label) == len(following) == 1:
        return ord(following) == ord(label) + 1
    return not (label + following).lower().strip("ivx")
