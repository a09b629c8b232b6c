"""Detecting a text's format, and parsing it into a document."""

import re

from fastspeech.errors import TextError
from fastspeech.text.cleaning import clean
from fastspeech.text.document import Document
from fastspeech.text.markup import footnotes, layout, markdown, plain_text
from fastspeech.text.markup.ssml.parser import SpeakerPitch, is_ssml, parse_ssml

_HTML_PAGE = re.compile(
    r"(?is)[\s\ufeff]*+(?>(?:<\?.*?\?>|<!--.*?-->)\s*)*+<(?:!DOCTYPE\s+html|html|head|body)[\s>\[]"
)
# Neither SSML nor a chat's Markdown has these.
_HTML_ONLY = re.compile(
    r"(?i)</(?:html|head|body|title|style|script|section|article|main|header|footer|nav|aside"
    r"|blockquote|figure|pre|dl|tbody|ruby|cite|abbr)\s*>|<p\s+(?:class|style|id)="
)
_SSML_ONLY = re.compile(r"<(?:speak|break|prosody|emphasis|voice|phoneme|say-as|sub\s+alias)\b")


def is_html_page(text: str) -> bool:
    """Return whether a text starts as a whole page of HTML or XHTML does."""
    return bool(_HTML_PAGE.match(text))


def detect_format(text: str) -> str:
    """Detect whether a text is "plain", "markdown", "html" or "ssml".

    HTML tags, and any tags within Markdown's code, do not make it SSML.
    """
    is_html_part = text.lstrip().startswith("<") and _HTML_ONLY.search(text)
    if is_html_page(text) or (is_html_part and not _SSML_ONLY.search(text)):
        return "html"
    if text.lstrip().startswith(("<speak", "<?xml")) and is_ssml(text):
        return "ssml"
    if markdown.is_markdown(text):
        text = markdown.CODE.sub("", text)
    elif not is_ssml(text):
        return "plain"
    elif not is_ssml(re.sub("</?p>", "", text)):  # SSML has paragraphs too
        return "ssml"
    return "ssml" if is_ssml(markdown.HTML.sub("", text)) else "markdown"


def read_prose(text: str, language: str, is_markdown: bool) -> Document:
    """Parse cleaned plain text or Markdown into a document."""
    text = plain_text.dehyphenate(text, language)
    text = markdown.from_markdown(text) if is_markdown else plain_text.unescape_entities(text)
    text = footnotes.remove_footnote_marks(text)
    # Two rows of stars are enough for a plain novel to be taken for Markdown.
    if not layout.find_headings(text):
        text = plain_text.mark_headings(text)
    return layout.to_document(plain_text.add_list_pauses(text), layout.find_headings(text))


def read_document(
    text: str, language: str, speaker_pitch: SpeakerPitch, text_format: str = "auto"
) -> Document:
    """Clean a text and parse it as `text_format`, or as the format detected for "auto"."""
    text = clean(text)
    chosen = detect_format(text) if text_format == "auto" else text_format
    if chosen == "html":
        from fastspeech.text.markup.html import from_html

        return from_html(text)
    if chosen != "ssml":
        return read_prose(text, language, chosen == "markdown")
    try:
        return parse_ssml(text, language, speaker_pitch)
    except TextError as error:
        if text_format == "ssml":
            raise
        hint = "If the text is not SSML, set text_format=plain or text_format=markdown."
        raise TextError(f"{error} {hint}") from error
