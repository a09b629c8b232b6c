"""Converting HTML and XHTML to the text that their reader sees, with pauses for their layout.

Its libraries are slow to import, so this module is imported only when there is HTML to read.
"""

import html.entities
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping

import webencodings
from bs4 import BeautifulSoup, CData, ParserRejectedMarkup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from bs4.element import PageElement, PreformattedString

from fastspeech.common.notices import notify
from fastspeech.errors import TextError
from fastspeech.text.cleaning import clean
from fastspeech.text.decoding import decode
from fastspeech.text.document import SENTENCE, Document
from fastspeech.text.markup import html_omissions, layout
from fastspeech.text.markup.footnotes import RAISED_DIGITS, remove_footnote_marks
from fastspeech.text.markup.layout import PARAGRAPH

log = logging.getLogger(__name__)

_CELL = ", "
_SEPARATORS = ("", _CELL, SENTENCE, PARAGRAPH)  # where several meet, the last of these is kept
_HEADINGS = {f"h{level}": mark for level, mark in enumerate(layout.HEADINGS, start=1)}
_PARAGRAPH_TAGS = (
    "address article aside blockquote body caption center details div dl fieldset figcaption "
    "figure footer form header hgroup legend main ol p pre section summary svg table ul"
)
_BLOCKS = {
    **dict.fromkeys(_PARAGRAPH_TAGS.split(), PARAGRAPH),
    **dict.fromkeys(("li", "dt", "dd", "tr", "option", "text"), SENTENCE),
    **dict.fromkeys(("td", "th"), _CELL),
}
# HTML lets the next of its kind close each of these, and the parser then nests the two.
_OPTIONAL_END = {"p", "li", "dt", "dd", "tr", "td", "th"}
_BOLD = ("b", "strong")
_DOCTYPE_SUBSET = re.compile(r"(?is)<!DOCTYPE[^>\[]*\[.*?\]\s*>")
_ENTITY = re.compile(r"<!ENTITY\s+(?:%\s*)?([^\s\"'>]+)")
_NO_DESCRIPTION = re.compile(
    r"(?i)\S+\.(?:jpe?g|png|gif|svg|webp)"
    r"|(?:(?:book )?cover|image|img|picture|illustration|logo|ornament|decoration| )*[\d_-]*"
)
_LINE_BREAK = re.compile(r"(?<=[^\n,;])\n(?=[^\w\n]*(\w))")
_BASE = re.compile(r"(?:\d|\b\w)\Z")  # a number, or a lone letter
_TO_RAISED = str.maketrans("0123456789", RAISED_DIGITS)


def decode_page(data: bytes, name: str, fallback: str | None = None) -> str:
    """Decode a page as Unicode if it is that, and else as it declares, or as `fallback`."""
    declared = webencodings.lookup(EncodingDetector.find_declared_encoding(data, True) or "")
    return decode(data, name, declared.codec_info.name if declared else fallback)


def parse_page(text: str, name: str) -> BeautifulSoup:
    """Parse HTML or XHTML, fetching nothing. `name` says in an error where it came from."""
    if subset := _DOCTYPE_SUBSET.search(text):
        # Some books declare &nbsp; and the like, which the parser knows anyway.
        if own := [e for e in _ENTITY.findall(subset[0]) if f"{e};" not in html.entities.html5]:
            raise TextError(
                f"{name} declares the entity {own[0][:40]!r}, and entities are never expanded. "
                "Write its text in its place."
            )
        text = text.replace(subset[0], "")
    try:
        # Unlike a browser's parser, Python's takes XHTML's <title/> and <span/> to be empty.
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            return BeautifulSoup(text, "html.parser")
    except ParserRejectedMarkup as error:
        raise TextError(f"{name} is not valid HTML. Save it again from a browser.") from error


class HtmlReader:
    """Reads pages, one after another, into one document."""

    def __init__(self) -> None:
        self.contents: list[str] = []  # the titles of the chapters that have been reached
        self._text: list[str] = []
        self._block: list[str] = []  # the pieces of the open block
        self._separator = ""  # that is owed before the next block
        self._prefix = ""  # an item's number or a drop cap, which waits for its block
        self._omitted: dict[str, str] = {}  # an example of each kind
        self._anchors: dict[str, str] = {}
        self._hidden: set[int] = set()
        self._numbers: list[int | None] = []  # for each open list, its next item's
        self._in_heading = False
        self._open_pre = 0

    def read(
        self,
        page: BeautifulSoup,
        style_sheets: Iterable[str] = (),
        anchors: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Add a page, and return the titles of any `anchors` that it lacks.

        `anchors` has the titles of chapters, by the id at which each starts or "" for the top.
        """
        self._anchors = dict(anchors or {})
        self._hidden = html_omissions.hidden_elements(page, style_sheets)
        self._reach("")
        # A stack and not recursion, since unclosed tags nest without limit.
        stack = [iter(page.contents)]
        while stack:
            node = next(stack[-1], None)
            if node is None:
                stack.pop()
            elif isinstance(node, Tag):
                stack.append(self._children(node))
            elif isinstance(node, CData) or not isinstance(node, PreformattedString):  # a comment
                self._add(str(node))
        self._end_block(PARAGRAPH)
        return list(self._anchors.values())

    def document(self) -> Document:
        """Return all that has been read, and give a notice of what was left out."""
        if self._omitted:
            kinds = ", ".join(f"{kind} ({text!r})" for kind, text in self._omitted.items())
            notify(log, "HTML left out", f"Leaving out {kinds}.")
        text = remove_footnote_marks("".join(self._text))
        return layout.to_document(text, layout.find_headings(text), self.contents)

    def _children(self, tag: Tag) -> Iterator[PageElement]:
        """Yield the children that are to be read, and do what the element asks around them."""
        self._reach_element(tag)
        if reason := html_omissions.reason_to_omit(tag, self._hidden):
            yield from self._omit(tag, reason)
        elif tag.name in _HEADINGS and not self._in_heading:
            yield from self._heading(tag)
        elif self._is_drop_cap(tag):
            self._prefix += clean(tag.get_text(strip=True))
        elif tag.name == "br" or (self._in_heading and tag.name in _BLOCKS):
            self._block.append("\n")
            yield from tag.contents
        elif tag.name == "hr":
            self._end_block(PARAGRAPH)
            self._block.append(layout.SCENE)
            self._end_block(PARAGRAPH)
        elif tag.name == "img" or tag.has_attr("alttext"):
            self._describe(tag)
        elif tag.name == "sup" and re.fullmatch(r"[-−]?\d+", tag.get_text(strip=True)):
            self._raise(tag.get_text(strip=True))
        elif tag.name in _BLOCKS:
            yield from self._in_block(tag)
        elif tag.name in ("em", "i", *_BOLD):
            yield from self._emphasised(tag)
        else:
            yield from tag.contents

    def _omit(self, tag: Tag, reason: str) -> Iterator[PageElement]:
        text = " ".join(tag.get_text(" ").split())
        if text and reason != html_omissions.NOT_TEXT:
            self._omitted.setdefault(reason, text[:30])
        if tag.name in _OPTIONAL_END and (sibling := tag.find(tag.name, recursive=False)):
            yield from tag.contents[tag.index(sibling) :]
        elif self._anchors:
            for inner in tag.find_all(True):
                self._reach_element(inner)

    def _heading(self, tag: Tag) -> Iterator[PageElement]:
        self._end_block(PARAGRAPH)
        self._in_heading = True
        yield from tag.contents
        self._in_heading = False
        text = re.sub(r"\s*\n\s*", "\n", "".join(self._block).strip())
        self._block = [text + _HEADINGS[tag.name]] if text else []
        self._end_block(PARAGRAPH)

    def _in_block(self, tag: Tag) -> Iterator[PageElement]:
        is_list = tag.name in ("ol", "ul")
        separator = SENTENCE if is_list and self._numbers else _BLOCKS[tag.name]
        self._end_block(separator)
        if is_list:
            start = str(tag.get("start"))
            first = int(start) if re.fullmatch(r"\d{1,9}", start) else 1
            self._numbers.append(first if tag.name == "ol" else None)
        elif tag.name == "li" and self._numbers and (number := self._numbers[-1]) is not None:
            self._prefix, self._numbers[-1] = f"{number}) ", number + 1
        self._open_pre += tag.name == "pre"
        yield from tag.contents
        self._open_pre -= tag.name == "pre"
        self._end_block(separator)
        if is_list:
            self._numbers.pop()
        elif tag.name == "li":
            self._prefix = ""

    def _emphasised(self, tag: Tag) -> Iterator[PageElement]:
        block, start = self._block, len(self._block)
        yield from tag.contents
        text = "".join(block[start:])
        before = next((p.strip(" ") for p in reversed(block[:start]) if p.strip(" ")), "\n")
        is_label = tag.name in _BOLD and before.endswith("\n")  # bold that opens a line
        # Italics with a role or a language are a title, a ship's name or a foreign phrase.
        is_name = tag.name == "i" and bool({"epub:type", "lang", "xml:lang"} & set(tag.attrs))
        is_short = len(text.split()) <= layout.MAX_STRESSED_WORDS
        if block is self._block and is_short and not (self._in_heading or is_label or is_name):
            block[start:] = [layout.stress(text)]

    def _is_drop_cap(self, tag: Tag) -> bool:
        """Return whether it is a first letter that floats in a block of its own."""
        named = tag.name in _BLOCKS and re.search(r"(?i)drop.?cap", str(tag.get("class")))
        return bool(named and re.fullmatch(r"\W?\w", tag.get_text(strip=True)))

    def _describe(self, tag: Tag) -> None:
        """Say a picture's or a formula's description. One letter is a drop cap."""
        text = str(tag.get("alt") or tag.get("alttext") or "").strip()
        if not (_NO_DESCRIPTION.fullmatch(text) or "presentation" in html_omissions.roles(tag)):
            is_letter = tag.name == "img" and re.fullmatch(r"\W?\w", text)
            self._add(text if is_letter else f" {text} ")

    def _raise(self, number: str) -> None:
        """Write a raised number so that the text rules can tell a power from a note's mark."""
        has_base = _BASE.search("".join(self._block[-2:])[-2:])
        is_power = not number.isdecimal() or (has_base and number not in ("2", "3"))  # "m²"
        self._add(f"^{number}" if is_power else number.translate(_TO_RAISED))

    def _add(self, text: str) -> None:
        self._block.append(clean(text if self._open_pre else re.sub(r"[\t\n\r\f ]+", " ", text)))

    def _end_block(self, separator: str) -> None:
        lines = (" ".join(line.split()) for line in "".join(self._block).split("\n"))
        text = re.sub("\n{3,}", PARAGRAPH, "\n".join(lines).strip())
        self._block = []
        if text:
            # A line of verse or of an address is a sentence, unless it plainly runs on.
            text = _LINE_BREAK.sub(lambda end: "\n" if end[1].islower() else f"\n{SENTENCE}", text)
            self._text += [self._separator if self._text else "", self._prefix, text]
            self._separator = self._prefix = ""
        self._separator = max(self._separator, separator, key=_SEPARATORS.index)

    def _reach_element(self, tag: Tag) -> None:
        for name in (tag.get("id"), tag.name == "a" and tag.get("name")):
            if name:
                self._reach(str(name))

    def _reach(self, anchor: str) -> None:
        """Start a chapter if the contents point here. One within a heading starts before it."""
        if anchor in self._anchors:
            if not self._in_heading:
                self._end_block(PARAGRAPH)
            self.contents.append(self._anchors.pop(anchor))
            self._text += [PARAGRAPH if self._text else "", layout.CHAPTER]
            self._separator = ""


def from_html(text: str) -> Document:
    """Parse one page, or a part of one, into a document."""
    reader = HtmlReader()
    reader.read(parse_page(text, "The text"))
    return reader.document()
