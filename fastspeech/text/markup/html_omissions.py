"""The elements of an HTML page that a reader does not say, and why."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import soupsieve
import tinycss2
from bs4 import BeautifulSoup, Tag

NOT_TEXT = "not text"  # nobody misses these, so they get no notice

_NOT_TEXT_TAGS = {"title", "style", "script", "template", "noscript", "iframe", "audio", "video"}
_NOT_TEXT_TAGS |= {"rt", "rp", "rtc", "desc", "metadata", "annotation", "annotation-xml"}
_NAVIGATION = {"toc", "landmarks", "page-list", "pagelist", "navigation"}
_PAGE_CLASS = re.compile(r"(?i)page[-_]?(?:num(?:ber)?|no)$")
_NOTE_MARK_CLASS = re.compile(r"(?i)fnanchor|(?:foot|end)?note[-_]?(?:ref|back|anchor|link)")
_SIGN = r"[*†‡§¶↩↑\ufe0e\ufe0f]{1,4}"
_LABEL = r"(?:\d{1,4}|[a-z]|[ivx]{1,6})"
_RAISED_MARK = re.compile(rf"[\[(]?(?:{_LABEL}|{_SIGN})[\])]?,?")
_LEVEL_MARK = re.compile(rf"\[(?:{_LABEL}|{_SIGN})\]|{_SIGN}")
_PHRASE = re.compile(r"[^\W\d]{2}\s+[^\W\d]{2}")  # a link with these is a part of its sentence
_LONGEST_MARK = 24  # characters; an element with more holds the page's text, and not its number


def roles(tag: Tag) -> set[str]:
    """Return what EPUB's and ARIA's attributes say that an element is, such as `noteref`."""
    names = f"{tag.get('epub:type', '')} {tag.get('role', '')}".split()
    return {name.removeprefix("doc-") for name in names}


def hidden_elements(page: BeautifulSoup, style_sheets: Iterable[str]) -> set[int]:
    """Return the `id()` of each element that a rule hides, and that no other rule shows."""
    hiding, showing = list[soupsieve.SoupSieve](), list[soupsieve.SoupSieve]()
    for sheet in (*style_sheets, *("".join(map(str, tag.contents)) for tag in page("style"))):
        for selector, hides in _display_rules(sheet):
            # A browser too ignores a rule whose selector it does not know.
            with suppress(soupsieve.SelectorSyntaxError, NotImplementedError, ValueError):
                (hiding if hides else showing).append(soupsieve.compile(selector))
    found = (tag for rule in hiding for tag in rule.select(page))
    return {id(tag) for tag in found if not any(rule.match(tag) for rule in showing)}


def reason_to_omit(tag: Tag, hidden: set[int]) -> str | None:
    """Return the kind of thing that an element is, or None if it is to be said."""
    kinds, classes = roles(tag), tag.get_attribute_list("class")
    if tag.name in _NOT_TEXT_TAGS:
        return NOT_TEXT
    marks_page = "pagebreak" in kinds or any(map(_PAGE_CLASS.search, classes))
    if marks_page and len(tag.get_text(strip=True)) <= _LONGEST_MARK:
        return "page numbers"
    is_reference = "noteref" in kinds or _looks_like_note_mark(tag, classes)
    if kinds & {"backlink", "referrer"} or (is_reference and not _PHRASE.search(tag.get_text())):
        return "note marks"
    if kinds & {"footnote", "footnotes"} or "footnote" in classes:
        return "footnotes"
    if tag.name == "aside" and kinds & {"note", "endnote", "rearnote"}:
        return "footnotes"
    if tag.name == "nav" or kinds & _NAVIGATION:
        return "lists of contents"
    if tag.name in ("del", "s", "strike"):
        return "struck-out text"
    return "hidden text" if _is_hidden(tag, hidden) else None


def _is_hidden(tag: Tag, by_sheets: set[int]) -> bool:
    if tag.has_attr("hidden") or tag.get("aria-hidden") == "true":
        return True
    own = _hides(str(tag["style"])) if tag.has_attr("style") else None
    return id(tag) in by_sheets if own is None else own


def _looks_like_note_mark(tag: Tag, classes: list[str]) -> bool:
    """Return whether it is a link to a note, in a book from before there was a way to say so."""
    if tag.name not in ("a", "sup") or len(text := tag.get_text(strip=True)) > _LONGEST_MARK:
        return False
    if any(map(_NOTE_MARK_CLASS.search, classes)):
        return True
    if tag.name == "sup":
        return bool((_RAISED_MARK if tag.find("a", href=True) else _LEVEL_MARK).fullmatch(text))
    return tag.has_attr("href") and bool((_RAISED_MARK if tag.sup else _LEVEL_MARK).fullmatch(text))


def _display_rules(sheet: str) -> Iterator[tuple[str, bool]]:
    """Yield the selector of each rule that hides or shows, and whether it hides."""
    for rule in tinycss2.parse_stylesheet(sheet):
        hides = _hides(tinycss2.serialize(rule.content)) if rule.type == "qualified-rule" else None
        if hides is not None:
            yield tinycss2.serialize(rule.prelude), hides


def _hides(declarations: str) -> bool | None:
    """Return whether CSS declarations hide an element, or None if they do not say."""
    values = {
        each.lower_name: tinycss2.serialize(each.value).strip().lower()
        for each in tinycss2.parse_blocks_contents(declarations)
        if each.type == "declaration" and each.lower_name in ("display", "visibility")
    }
    return bool({"none", "hidden"} & set(values.values())) if values else None
