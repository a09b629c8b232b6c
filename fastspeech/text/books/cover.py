"""Finding a book's cover, and making it a picture that every player shows."""

import io
import logging
import warnings

from PIL import Image

from fastspeech.common.notices import notify
from fastspeech.errors import TextError
from fastspeech.text.books.archive import Archive, resolve
from fastspeech.text.books.package import Package
from fastspeech.text.markup.html import decode_page, parse_page

log = logging.getLogger(__name__)

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP")
_PAGES = (".xhtml", ".html", ".htm", ".xml", ".svg")
_LONGEST_SIDE = 1400  # pixels
_TOO_MANY_PIXELS = (Image.DecompressionBombError, Image.DecompressionBombWarning)


def read_cover(package: Package) -> bytes | None:
    """Return the cover as a JPEG. If the book names one that cannot be used, give a notice."""
    problems = []
    for path in package.covers():
        try:
            return _as_jpeg(package.archive.read(_picture_in(package.archive, path)))
        except (TextError, OSError, ValueError, SyntaxError, *_TOO_MANY_PIXELS):
            problems.append(path)
    if problems:
        message = f"Leaving out the cover: {problems[0]!r} is missing, too large or not a bitmap."
        notify(log, "no cover", message)
    return None


def _picture_in(archive: Archive, path: str) -> str:
    """Return the path of the first picture on a page, or `path` if it is no such page."""
    if path.lower().endswith(_PAGES):
        page = parse_page(decode_page(archive.read(path), path), path)
        if tag := page.select_one("img, image"):
            return resolve(path, str(tag.get("src") or tag.get("xlink:href") or tag.get("href")))[0]
    return path


def _as_jpeg(data: bytes) -> bytes:
    with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
        picture = Image.open(io.BytesIO(data), formats=_FORMATS)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    paper = Image.new("RGBA", picture.size, "white")
    paper.alpha_composite(picture.convert("RGBA"))
    paper.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()
