"""Detecting a text's format, and parsing it into a document."""

import re

from fastspeech.errors import TextError
from fastspeech.text.cleaning import clean
from fastspeech.text.document import Document, Style
from fastspeech.text.markup import footnotes, markdown, plain_text
from fastspeech.text.markup.ssml.attribute_values import emphasis
from fastspeech.text.markup.ssml.parser import SpeakerPitch, is_ssml, parse_ssml

_STRESSED_WORD = re.compile(rf"{markdown.STRESSED}[^\s{markdown.STRESSED}—–]*")


def detect_format(text: str) -> str:
    """Detect whether a text is "plain", "markdown" or "ssml".

    HTML tags, and any tags within Markdown's code, do not make it SSML.
    """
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
    text = plain_text.add_list_pauses(footnotes.remove_footnote_marks(text))
    document = Document(text.replace(markdown.STRESSED, ""))
    for earlier, word in enumerate(_STRESSED_WORD.finditer(text)):
        start, end = word.start() - earlier, word.end() - earlier - 1
        document.styles += [(start, emphasis(Style(), "moderate")), (end, Style())]
    return document


def read_document(
    text: str, language: str, speaker_pitch: SpeakerPitch, text_format: str = "auto"
) -> Document:
    """Clean a text and parse it as `text_format`, or as the format detected for "auto"."""
    text = clean(text)
    chosen = detect_format(text) if text_format == "auto" else text_format
    if chosen != "ssml":
        return read_prose(text, language, chosen == "markdown")
    try:
        return parse_ssml(text, language, speaker_pitch)
    except TextError as error:
        if text_format == "ssml":
            raise
        hint = "If the text is not SSML, set text_format=plain or text_format=markdown."
        raise TextError(f"{error} {hint}") from error
