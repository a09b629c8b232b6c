"""A text in any of the formats, as a document."""

from fastspeech.errors import TextError
from fastspeech.text import layout, markdown
from fastspeech.text.cleaning import clean
from fastspeech.text.document import Document
from fastspeech.text.ssml.parser import UsualPitch, is_ssml, parse_ssml


def format_of(text: str) -> str:
    """What `auto` takes a text for. Tags in Markdown's code or its HTML do not make it SSML."""
    if text.lstrip().startswith(("<speak", "<?xml")) and is_ssml(text):
        return "ssml"
    if markdown.is_markdown(text):
        return "ssml" if is_ssml(markdown.HTML.sub("", markdown.CODE.sub("", text))) else "markdown"
    return "ssml" if is_ssml(text) else "plain"


def read_prose(text: str, language: str, is_markdown: bool) -> Document:
    """Of cleaned text."""
    text = layout.unhyphenated(text, language)
    text = markdown.from_markdown(text) if is_markdown else layout.without_entities(text)
    return Document(layout.with_list_pauses(text))


def read_document(
    text: str, language: str, usual_pitch: UsualPitch, text_format: str = "auto"
) -> Document:
    text = clean(text)
    chosen = format_of(text) if text_format == "auto" else text_format
    if chosen != "ssml":
        return read_prose(text, language, chosen == "markdown")
    try:
        return parse_ssml(text, language, usual_pitch)
    except TextError as error:
        if text_format == "ssml":
            raise
        hint = "If the text is not SSML, set text_format=plain or text_format=markdown."
        raise TextError(f"{error} {hint}") from error
