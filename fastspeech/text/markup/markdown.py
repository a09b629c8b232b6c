"""Converting Markdown to the text that its reader sees, with pauses for its layout."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from fastspeech.common.notices import notify
from fastspeech.errors import TextError
from fastspeech.text.cleaning import clean
from fastspeech.text.document import EDGE, SENTENCE
from fastspeech.text.markup import layout
from fastspeech.text.markup.layout import PARAGRAPH

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

log = logging.getLogger(__name__)

_MAX_NESTING = 64  # a list is two levels; the parser drops what lies deeper
_SHORT_ITEM = 4  # words; a list of such items is said as one sentence
_SIGNS = re.compile(
    r"(?m)^ {0,3}(?:#{1,6} +\S|```|> +[^\s\d]|(?:={3,}|-{3,}) *$|\[[^\]\n]{1,99}\]: +\S{1,99}[/.]\S"
    r"|(?:\| ?)?:?-{1,200}:? ?\|[-:| ]*$)"  # the rule in a table
    r"|\]\((?=[^\s()]{0,200}[/.#])\S{1,2000}(?: \"[^\"\n]*\")?\)"
    r"|(?<![\w*)])\*{2,3}[^\s*]|(?<!\w)`[^`\n']+`|~~[\w$€£]|<br>"
    r"|(?<![\w*)])\*[^\W\d_][\w'’ -]{0,60}(?<=\w)[.,?!]?\*(?![\w*(])"
)
_ITEM = re.compile(r"(?m)^ {0,12}(?:[-*+]|(\d{1,3})[.)]) +\S")
CODE = re.compile(r"(?s)```.*?```|`[^`\n]+`")
# Only these are markup. In a chat, "List<String>" and "<your name>" are text.
HTML = re.compile(
    r"(?is)<!--(?:(?!<!--).)*?-->"  # it stops at the next, or unclosed ones would each read it all
    r"|</?(?:a|b|i|u|em|strong|span|code|kbd|mark|small|sup|sub(?=>)|img"
    r"|(br|hr|p|div|details|summary|center|ul|ol|li|h[1-6]|table|tr|td|th))"
    r"(?:\s+[-\w]+=[^<>]*)?\s*/?>(?! (?:tag|element))"
)
# The parser would take these for emphasis, a quotation and the target of a link, and drop them.
_NOT_MARKUP = re.compile(
    r"(?m)(?<=\d)\*(?=[\w(])|(?<=[\w)])\*(?=[\d(])|(?<!\S)>(?=[=$]?\d)"
    r"|^\[(?=\^|[^\]\n]{1,99}\]: +[^\s/.#]+\.?$)"
)
# YAML between lines of dashes, or TOML between lines of plus signs. Prose between rules is kept.
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+) *\n(?:#.*\n)*[\w-]+ ?[:=].*\n"
    r"(?>(?:[\w\"'-]+ ?[:=].*|[-# \[\]].*)?\n){0,500}?(?:\1|\.\.\.) *(?:\n|\Z)"
)
_FORMULA = re.compile(r"\$\$?([A-Za-z\\(][^$]{0,200}?(?<!\s))\$\$?(?!\d)")
_PUNCTUATED = re.compile(r"[.,;:?!。，；：？！][\"'”’)\s]*$")


def is_markdown(text: str) -> bool:
    """Return whether the text has a heading, a link, a list of several items or the like."""
    items = [item[1] for item in _ITEM.finditer(text)]
    signs = _SIGNS.search(text) or _FRONT_MATTER.match(text)
    numbered = "1" in items and items.count("1") + items.count("2") > 1
    return bool(signs) or items.count(None) > 1 or numbered


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An indented paragraph is prose far more often than code.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
    return parser.enable(["table", "strikethrough"]).disable("code")


def _without_tags(text: str) -> str:
    text = _FORMULA.sub(r"\1", re.sub(r"^\[[xX]\] ", "✓ ", text))
    text = re.sub(r"<sup>(?=[-−]?\d)", "^", text)
    return HTML.sub(lambda tag: SENTENCE if tag[1] else "", text)


def _as_code(text: str) -> str:
    """Undo our escapes, and keep an index from passing for the mark of a footnote."""
    return text.replace("\\*", "*").replace("[", f"{EDGE}[")


def _stressed(tokens: Sequence["Token"]) -> set[int]:
    """Return the indices of the tokens to emphasise. Bold that opens a line is only a heading."""
    found, opened = set[int](), []
    for index, token in enumerate(tokens):
        if token.tag in ("em", "strong") and token.nesting > 0:
            opened.append(index)
        elif token.tag in ("em", "strong"):
            start = opened.pop()
            words = sum(len(each.content.split()) for each in tokens[start:index])
            before = [each for each in tokens[max(start - 2, 0) : start] if each.nesting <= 0]
            opens_line = not before or before[-1].type.endswith("break")
            is_bold = "strong" in (token.tag, tokens[start + 1].tag)
            if words <= layout.MAX_STRESSED_WORDS and not (opens_line and is_bold):
                found.update(range(start, index))
    return found


def _inline(tokens: Sequence["Token"], in_item: bool) -> Iterator[str]:
    """Yield the text to say for the inline tokens of one block."""
    tokens = [token for token in tokens if token.type != "text" or token.content]
    struck, stressed = False, _stressed(tokens)
    for index, token in enumerate(tokens):
        if token.tag == "s":
            struck = token.nesting > 0
        elif struck and token.content:
            message = f"Leaving out text that is struck out: {token.content[:60]!r}"
            notify(log, "struck-out text", message)
        elif token.type == "text":
            text = _without_tags(clean(token.content))
            yield layout.stress(text) if index in stressed else text
        elif token.type == "code_inline":
            yield _as_code(token.content)
        elif token.type == "image":
            yield from _inline(token.children or (), in_item)
        elif token.type in ("softbreak", "hardbreak"):
            # A line of its own in bold is a heading, and one after a list is not its last item.
            after = tokens[index + 1 : index + 3]
            opening = "".join(each.content for each in after)[:1]
            bold = "strong" in [each.tag for each in (tokens[index - 1], *after[:1])]
            apart = token.type == "hardbreak" or (
                (opening.isupper() or opening.isdecimal()) and (bold or in_item)
            )
            yield f"\n{SENTENCE}" if apart else "\n"


def _blocks(text: str) -> Iterator[str]:
    """Yield the text to say for each block, with the marks that make its pauses."""
    tokens, lines = _parser().parse(text), text.split("\n")
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        raise TextError("The Markdown nests its lists or quotes too deeply. Set text_format=plain.")
    cells: list[str] = []  # of a table's row, those not yet read
    numbers: list[int | None] = []  # for each open list, its next item's; None for bullets
    for index, token in enumerate(tokens):
        if token.type.endswith("list_open"):
            numbers.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
        elif token.type.endswith("list_close"):
            numbers.pop()
            yield SENTENCE if numbers else PARAGRAPH
        elif token.type == "list_item_open" and (number := numbers[-1]) is not None:
            numbers[-1] = number + 1
            yield f"{SENTENCE}{number if token.info == '1' else token.info}) "
        elif token.type == "fence":
            title = token.info + "\n" if " " in token.info.strip() else ""  # one word is a language
            yield _as_code(title + token.content).replace("\n", SENTENCE) + PARAGRAPH
        elif token.type == "tr_open" and token.map:
            cells = re.split(r"(?<!\\)\|", lines[token.map[0]].strip(" >|"))
        elif token.type == "tr_close":  # the parser drops those that have no heading
            yield "".join(f", {cell}" for cell in cells if cell) + SENTENCE
        elif token.type == "hr":
            yield layout.SCENE + PARAGRAPH
        elif token.type == "table_close" or (token.type == "heading_open" and numbers):
            yield PARAGRAPH
        elif token.type == "inline":
            following = [each.type for each in tokens[index + 1 : index + 4]]
            said = "".join(_inline(token.children or (), in_item=bool(numbers)))
            in_row, cells = following[0] in ("td_close", "th_close"), cells[1:]
            next_bullet = following[1:] == ["list_item_close", "list_item_open"] and not numbers[-1]
            if following[0] == "heading_close":
                mark = layout.HEADINGS[int(tokens[index + 1].tag[1]) - 1]
                yield said.replace(layout.STRESSED, "") + mark + PARAGRAPH
            elif in_row and following[1] == "tr_close":
                yield said
            elif in_row or (next_bullet and len(said.split()) <= _SHORT_ITEM):
                yield said + (" " if not said or _PUNCTUATED.search(said) else ", ")
            else:
                yield said + (SENTENCE if numbers else PARAGRAPH)


def from_markdown(text: str) -> str:
    """Return the text to say for Markdown.

    A link is its label, a picture is its description, and code is read a line at a time.
    """
    if front_matter := _FRONT_MATTER.match(text):
        notify(log, "front matter", "Leaving out the front matter at the top of the Markdown.")
        text = text[front_matter.end() :]
    escaped = _NOT_MARKUP.sub(r"\\\g<0>", text)
    return "".join(_blocks(escaped)).rstrip(f"\n{SENTENCE}")
