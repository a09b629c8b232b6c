"""Telling what kind of file a user has given to be spoken, and reading it."""

from pathlib import Path

from fastspeech.common import files
from fastspeech.common.languages import code_page
from fastspeech.errors import ConfigError, TextError
from fastspeech.text.books.book import Book, one_line
from fastspeech.text.decoding import decode, open_input
from fastspeech.text.markup.parsing import is_html_page

_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_HEAD = 4096  # bytes
_ZIP = b"PK\x03\x04"
_PANDOC = "pandoc (pandoc FILE -o book.epub)"
_CALIBRE = "Calibre (ebook-convert FILE book.epub)"
# Each kind's offset and signature, its name, and what converts it.
_OTHER_KINDS = (
    (0, b"%PDF-", "a PDF", f"{_CALIBRE} or pdftotext"),
    (0, b"{\\rtf", "an RTF document", _PANDOC),
    (0, b"\xd0\xcf\x11\xe0", "a Word document", "LibreOffice (soffice --convert-to epub FILE)"),
    (60, b"BOOKMOBI", "a Kindle book", _CALIBRE),
)
_ZIPPED_KINDS = {"word/document.xml": "a Word document", "content.xml": "an OpenDocument file"}


def read_text_file(
    path: str | Path, language: str = "en-us", text_format: str = "auto"
) -> Book | str:
    """Return the book in an EPUB or HTML file, or the text of any other. `-` is standard input.

    `language` is the voice's. A file that cannot be read in full raises `TextError`.
    """
    path = files.as_path(path)
    name, file = open_input(path, "Set text_file to one, or use text=.")
    with file:
        head = file.read(_HEAD)
        for offset, signature, kind, converter in _OTHER_KINDS:
            if head.startswith(signature, offset):
                raise _needs_converting(name, kind, converter)
        if head.startswith(_ZIP) or path.suffix.lower() == ".epub":
            from fastspeech.text.books import archive, epub

            zipped = archive.Archive(file, name)
            for member, kind in _ZIPPED_KINDS.items():
                if member in zipped and archive.CONTAINER not in zipped:
                    raise _needs_converting(name, kind, _PANDOC)
            if text_format not in ("auto", "html"):
                raise ConfigError(f"{name} is an EPUB, not {text_format}. Leave out text_format.")
            return epub.read_epub(zipped, language)
        data = head + file.read()
    is_html = path.suffix.lower() in _HTML_SUFFIXES or is_html_page(head.decode(errors="ignore"))
    if text_format == "html" or (text_format == "auto" and is_html):
        return _read_page(data, name, language)
    return decode(data, name, code_page(language))


def _needs_converting(name: str, kind: str, converter: str) -> TextError:
    return TextError(f"{name} is {kind}, which cannot be read. Convert it with {converter}.")


def _read_page(data: bytes, name: str, language: str) -> Book:
    from fastspeech.text.markup import html

    page = html.parse_page(html.decode_page(data, name, code_page(language)), name)
    (reader := html.HtmlReader()).read(page)
    title, author = page.select_one("title:not(svg *)"), page.select_one("meta[name=author i]")
    return Book(
        reader.document(),
        one_line(title.get_text() if title else ""),
        one_line(str(author.get("content", "")) if author else ""),
    )
