"""Markdown as the text that its reader sees, with pauses for its layout."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from fastspeech.text.cleaning import clean
from fastspeech.text.document import SENTENCE

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_PARAGRAPH = "\n\n"
_SHORT_ITEM = 4  # words; a list of such items is said as one sentence
_SIGNS = re.compile(
    r"(?m)^ {0,3}(?:#{1,6} +\S|```|~~~|> +[^\s\d]|={3,} *$|\[[^\]\n]+\]: +\S+[/.]\S)"
    r"|^ *\|? *:?-+:? *\|[-:| ]*$|^-{3,} *$"  # a table's rule, and a heading's
    r"|\]\([^\s()]*[/.#][^\s]*(?: \"[^\n]*\")?\)|\*\*[^\s*\d]|(?<!\w)`[^`\n']+`|~~\w"
)
_ITEM = re.compile(r"(?m)^ *(?:[-*+]|(\d{1,3})[.)]) +\S")
CODE = re.compile(r"(?s)```.*?```|`[^`\n]+`")
# Only these are markup. In a chat, "List<String>" and "<your name>" are text.
HTML = re.compile(
    r"(?is)<!--.*?-->|</?(?:a|b|i|u|em|strong|span|div|code|kbd|mark|small|sup|img|details|summary"
    r"|center|(br|hr))(?:\s+[-\w]+=[^<>]*)?\s*/?>"
)
_ARITHMETIC = re.compile(r"(?<=[\d)])\*(?=[\d(])|(?<!\S)>(?=[=$]?\d)")
_PUNCTUATED = re.compile(r"[.,;:?!。，；：？！][\"'”’)\s]*$")


def is_markdown(text: str) -> bool:
    """Whether it has a heading, a link, a list or the like. One numbered line is no list."""
    items = [item[1] for item in _ITEM.finditer(text)]
    return bool(_SIGNS.search(text)) or items.count(None) > 1 or {"1", "2"} <= set(items)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An indented paragraph is prose far more often than code. Deeper nesting would be dropped.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    return parser.enable(["table", "strikethrough"]).disable("code")


def _inline(tokens: Sequence["Token"], in_item: bool) -> Iterator[str]:
    tokens = [token for token in tokens if token.type != "text" or token.content]
    for index, token in enumerate(tokens):
        if token.type == "text":
            yield HTML.sub(lambda tag: SENTENCE * bool(tag[1]), clean(token.content))
        elif token.type == "code_inline":
            yield token.content.replace("\\*", "*")
        elif token.type == "image":
            yield from _inline(token.children or (), in_item)
        elif token.type in ("softbreak", "hardbreak"):
            # A line of its own in bold is a heading, and one after a list is not its last item.
            after = tokens[index + 1 : index + 3]
            opening = "".join(each.content for each in after)[:1]
            bold = "strong" in [each.tag for each in (tokens[index - 1], *after[:1])]
            apart = token.type == "hardbreak" or (opening.isupper() and (bold or in_item))
            yield "\n" + SENTENCE * apart


def _blocks(tokens: Sequence["Token"]) -> Iterator[str]:
    numbers: list[int | None] = []  # for each open list, its next item's; None for bullets
    for index, token in enumerate(tokens):
        if token.type.endswith("list_open"):
            numbers.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
        elif token.type.endswith("list_close"):
            numbers.pop()
            yield SENTENCE if numbers else _PARAGRAPH
        elif token.type == "list_item_open" and (number := numbers[-1]) is not None:
            numbers[-1] = number + 1
            yield f"{SENTENCE}{number if token.info == '1' else token.info}) "
        elif token.type == "fence":
            yield token.content.replace("\\*", "*").replace("\n", SENTENCE) + _PARAGRAPH
        elif token.type == "table_close":
            yield _PARAGRAPH
        elif token.type == "inline":
            text = "".join(_inline(token.children or (), in_item=bool(numbers)))
            following = [each.type for each in tokens[index + 1 : index + 4]]
            next_cell = following[1:2] in (["td_open"], ["th_open"])
            next_bullet = following[1:] == ["list_item_close", "list_item_open"] and not numbers[-1]
            if next_cell or (next_bullet and len(text.split()) <= _SHORT_ITEM):
                yield text + (" " if not text or _PUNCTUATED.search(text) else ", ")
            else:
                yield text + (SENTENCE if numbers or following[1:2] == ["tr_close"] else _PARAGRAPH)


def from_markdown(text: str) -> str:
    """A link is its label, a picture its description, and code is read a line at a time."""
    return "".join(_blocks(_parser().parse(_ARITHMETIC.sub(r"\\\g<0>", text)))).rstrip(
        f"\n{SENTENCE}"
    )
