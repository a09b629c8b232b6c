"""Reading an EPUB's pages in order, as one document with the chapters of its contents."""

import logging
from collections.abc import Iterator
from functools import cache

from bs4 import BeautifulSoup

from fastspeech.common.languages import family
from fastspeech.common.listing import first_few
from fastspeech.common.notices import notify
from fastspeech.common.terminal import printable
from fastspeech.errors import TextError
from fastspeech.text.books.archive import Archive, resolve
from fastspeech.text.books.book import Book, one_line
from fastspeech.text.books.cover import read_cover
from fastspeech.text.books.package import Item, Package
from fastspeech.text.markup.html import HtmlReader, decode_page, parse_page
from fastspeech.text.markup.html_omissions import roles

log = logging.getLogger(__name__)

_NCX = "application/x-dtbncx+xml"
_NOT_PAGES = ("image/", "audio/", "video/")


def read_epub(archive: Archive, language: str) -> Book:
    """Read a whole EPUB, so that any fault in it is found before speech starts."""
    package = Package(archive)
    spine = package.spine()
    said = [item.path for item, is_linear in spine if is_linear and _is_page(item)]
    pages = {path: archive.read(path) for path in said}  # refusing is quick, and parsing is not

    @cache
    def style_sheet(path: str) -> str:
        return archive.read(path).decode("utf-8-sig", "replace") if path in archive else ""

    contents, reader, lost = _read_contents(package), HtmlReader(), list[str]()
    for path, data in pages.items():
        page = _parse(archive, path, data)
        links = (str(link["href"]) for link in page.select("link[rel=stylesheet i][href]"))
        sheets = [style_sheet(resolve(path, href)[0]) for href in links]
        lost += reader.read(page, sheets, _anchors(page, contents.pop(path, {})))
    unsaid = [item.path for item, _ in spine if item.path not in pages]
    lost += [title for path in contents if path not in unsaid for title in contents[path].values()]

    if unsaid:
        _notify("Leaving out pictures and pages that are apart from the book's main text", unsaid)
    if lost:
        _notify("These entries of the contents point nowhere, so they start no chapter", lost)
    if not reader.contents:
        notify(
            log, "no contents", "The book has no usable contents, so headings name its chapters."
        )
    _check_language(package.stated("language"), language)
    title, author = package.stated("title"), ", ".join(package.authors())
    return Book(reader.document(), title, author, read_cover(package))


def _is_page(item: Item) -> bool:
    return "svg" in item.media_type or not item.media_type.startswith(_NOT_PAGES)


def _parse(archive: Archive, path: str, data: bytes) -> BeautifulSoup:
    try:
        text = decode_page(data, path)
    except TextError:
        text = ""
    if "<" not in text[:1024]:
        raise archive.damaged(f"{path} is not readable text, as happens with DRM")
    return parse_page(text, f"{printable(path)} in {archive.name}")


def _anchors(page: BeautifulSoup, titles: dict[str, str]) -> dict[str, str]:
    """Return a page's chapters by fragment. A lone one whose fragment is gone starts at the top."""
    if len(titles) == 1:
        [(fragment, title)] = titles.items()
        if not (page.find(id=fragment) or page.find("a", {"name": fragment})):
            return {"": title}
    return titles


def _read_contents(package: Package) -> dict[str, dict[str, str]]:
    """Return the chapters' titles by page and fragment, from EPUB 3's contents or else EPUB 2's."""
    archive, items = package.archive, package.items.values()
    sources = [(item.path, _nav_links) for item in items if "nav" in item.properties]
    sources += [(item.path, _ncx_links) for item in items if item.media_type == _NCX]
    contents: dict[str, dict[str, str]] = {}
    for source, read_links in sources:
        try:
            links = [(href, one_line(label)) for href, label in read_links(archive, source)]
        except TextError:
            _notify("Leaving out contents that cannot be read", [source])
            continue
        for href, title in links:
            path, fragment = resolve(source, href)
            if title:  # of a part and its first chapter at one place, the chapter's is kept
                contents.setdefault(archive.spelling(path), {})[fragment] = title
        if contents:
            break
    return contents


def _nav_links(archive: Archive, path: str) -> Iterator[tuple[str, str]]:
    lists = _parse(archive, path, archive.read(path))("nav")
    for nav in [nav for nav in lists if "toc" in roles(nav)][:1] or lists[:1]:
        for link in nav("a", href=True):
            for line_break in link("br"):
                line_break.replace_with(" ")
            yield str(link["href"]), link.get_text().strip() or str(link.get("title", ""))


def _ncx_links(archive: Archive, path: str) -> Iterator[tuple[str, str]]:
    for point in archive.xml(path).iterfind(".//{*}navPoint"):
        if (target := point.find("{*}content[@src]")) is not None:
            yield target.attrib["src"], point.findtext("{*}navLabel/{*}text", "")


def _check_language(stated: str, spoken: str) -> None:
    """Give a notice if the two differ. Only two-letter codes are the same in EPUB and eSpeak NG."""
    codes = {family(stated.lower().replace("_", "-")), family(spoken)}
    if len(codes) > 1 and all(len(code) == 2 for code in codes):
        message = f"The book says that it is in {stated}, but this voice speaks {spoken}."
        notify(log, "another language", message)


def _notify(problem: str, names: list[str]) -> None:
    notify(log, "book's structure", f"{problem}: {printable(first_few(names, 5))}")
