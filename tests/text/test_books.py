"""Reading EPUB and HTML files, and refusing those that cannot be read."""

import io
import sys
import tracemalloc
import zipfile

import pytest
from PIL import Image

from fastspeech.errors import ConfigError, TextError
from fastspeech.text import read_sentences
from fastspeech.text.books import archive, read_text_file

from ..books import COVER, METADATA, page, picture, write_epub

ONE_PAGE = {"a.xhtml": "<h1>Fog</h1><p>It came.</p>"}
PAGE = "OPS/text/a.xhtml"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.epub"


def heard(book):
    """Return a book's words, with each chapter's title in brackets where it starts."""
    words = (word for words in read_sentences(book.document, "en-us", None, None) for word in words)
    return " ".join((f"[{w.chapter}] " if w.chapter else "") + w.text + w.pause for w in words)


def encryption(algorithm):
    method = (
        f'<EncryptionMethod xmlns="http://www.w3.org/2001/04/xmlenc#" Algorithm="{algorithm}"/>'
    )
    return {"META-INF/encryption.xml": f"<encryption><Data>{method}</Data></encryption>"}


@pytest.mark.parametrize("version", [2, 3])
def test_the_spine_gives_the_order_and_the_contents_give_the_chapters(path, version, caplog):
    pages = {
        "z.xhtml": "<p>For Ann</p>",
        "é 1.xhtml": '<h1>One</h1><p>Fog</p><h1>Two<a name="né"/></h1><p>Rain</p>',
        "notes.xhtml": "<p>Ibid</p>",
        "b.xhtml": '<p>and wind</p><p>Hail<span epub:type="pagebreak"><a id="p9"/></span></p>Sun',
        "c.xhtml": "<p>End</p>",
    }
    contents = [
        ("../text/%C3%A9%201.xhtml", "Part"),
        ("../text/./é 1.xhtml", "The\n Fog"),
        ("../text/%C3%A9%201.xhtml#n%C3%A9", "Rain &amp; Wind"),
        ("../text/notes.xhtml", "Notes"),
        ("../Text/B.xhtml#p9", "Sun"),
        ("../text/b.xhtml#gone", "Lost"),
        ("../text/c.xhtml#gone", "Last"),
    ]
    book = read_text_file(write_epub(path, pages, contents, version=version, aside=["notes.xhtml"]))
    assert heard(book) == (
        "For Ann. [The Fog] One. Fog. [Rain & Wind] Two. Rain. and wind. Hail. "
        "[Sun] Sun. [Last] End."
    )
    assert (book.title, book.author, book.cover) == ("The Ferry & the Fog", "Zoë Marsh", None)
    assert "main text: OPS/text/notes.xhtml" in caplog.text
    assert "start no chapter: Lost\n" in caplog.text


@pytest.mark.parametrize("more", [{}, {"OPS/toc/toc.ncx": "<ncx"}, {"OPS/toc/toc.ncx": None}])
def test_headings_stand_in_for_missing_contents(path, more, caplog):
    book = read_text_file(write_epub(path, ONE_PAGE, version=2, more=more))
    assert heard(book) == "[Fog] Fog. It came."
    assert "headings name its chapters" in caplog.text


def test_a_linked_style_sheet_hides_text(path):
    links = '<link rel="stylesheet" href="../s.css"/><link rel="stylesheet" href="../no.css"/>'
    more = {PAGE: page('<p>Go <b class="n">9</b></p>', links), "OPS/s.css": "p .n {display: none}"}
    assert heard(read_text_file(write_epub(path, ONE_PAGE, more=more))) == "Go."


def test_only_authors_are_named_and_another_language_gets_a_notice(path, caplog):
    metadata = (
        f'{METADATA}<dc:creator opf:role="ill">Ida</dc:creator><dc:creator id="t">Tom</dc:creator>'
        '<meta refines="#t" property="role">trl</meta><dc:creator opf:role="aut">Al</dc:creator>'
        "<dc:language>fr-CA</dc:language>"
    )
    write_epub(path, ONE_PAGE, metadata=metadata)
    assert read_text_file(path, "fr").author == "Zoë Marsh, Al"
    assert "speaks" not in caplog.text
    read_text_file(path, "en-us")
    assert "in fr-CA, but this voice speaks en-us" in caplog.text


@pytest.mark.parametrize(
    "naming",
    [
        {"items": COVER},
        {
            "items": '<item id="c" href="art/front.png"/>',
            "metadata": '<meta name="cover" content="c"/>',
        },
        {"metadata": '<meta name="cover" content="art/front.png"/>'},
        {"guide": '<reference type="cover" href="text/front.xhtml"/>'},
    ],
)
def test_the_cover_is_found_and_made_a_jpeg_on_white(path, naming):
    more = {
        "OPS/art/front.png": picture("RGBA", (0, 0, 0, 0), (1000, 2800)),
        "OPS/text/front.xhtml": page('<svg><image xlink:href="../art/front.png"/></svg>'),
    }
    book = read_text_file(write_epub(path, ONE_PAGE, more=more, **naming))
    cover = Image.open(io.BytesIO(book.cover))
    assert (cover.format, cover.size, cover.getpixel((9, 9))) == ("JPEG", (500, 1400), (255,) * 3)


@pytest.mark.parametrize("content", [None, "<svg/>", picture()[:70]], ids=["gone", "svg", "cut"])
def test_a_cover_that_cannot_be_used_gets_a_notice(path, content, caplog):
    write_epub(path, ONE_PAGE, items=COVER, more={"OPS/art/front.png": content})
    assert read_text_file(path).cover is None
    assert "Leaving out the cover: 'OPS/art/front.png'" in caplog.text


@pytest.mark.parametrize(
    "algorithm", ["http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC"]
)
def test_an_obfuscated_font_is_not_drm(path, algorithm):
    assert "It came" in heard(
        read_text_file(write_epub(path, ONE_PAGE, more=encryption(algorithm)))
    )


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (encryption("http://www.w3.org/2001/04/xmlenc#aes128-cbc"), "locked by DRM"),
        ({PAGE: bytes(range(256))}, "a.xhtml is not readable text"),
        ({PAGE: None}, "a.xhtml is missing"),
        ({"META-INF/container.xml": None}, "container.xml is missing"),
        ({"META-INF/container.xml": "<a/>"}, "names no package"),
        ({"OPS/book.opf": "<package>"}, "book.opf is not valid XML"),
        ({"OPS/book.opf": "<package/>"}, "nothing to read"),
        ({"OPS/book.opf": "<p><spine><itemref idref='x'/></spine></p>"}, "'x' is not in its"),
        ({"OPS/book.opf": '<!DOCTYPE p [<!ENTITY a "b">]><p>&a;</p>'}, "declares entities"),
        ({PAGE: '<!DOCTYPE html [<!ENTITY a "b">]><p>&a;</p>'}, "declares the entity"),
    ],
)
def test_a_book_that_cannot_be_read_whole_is_refused(path, more, message):
    with pytest.raises(TextError, match=message):
        read_text_file(write_epub(path, ONE_PAGE, more=more))


def test_no_damage_to_the_archive_changes_the_text_in_silence(path):
    whole, refused = write_epub(path, ONE_PAGE).read_bytes(), 0
    flipped = [whole[:n] + bytes([whole[n] ^ 0x41]) + whole[n + 1 :] for n in range(len(whole))]
    for data in (*flipped, whole[:-30], b""):
        path.write_bytes(data)
        try:
            assert read_text_file(path).document.text == "Fog\n\nIt came."
        except TextError:
            refused += 1
    assert refused > len(whole) / 3


@pytest.mark.parametrize(
    ("limit", "member", "message"),
    [
        ("MAX_UNPACKED_MB", "film.mp4", "unpacks to over 2 MB"),
        ("MAX_READ_MB", PAGE, "over 2 MB of"),
    ],
)
def test_an_archive_past_a_limit_is_refused(path, monkeypatch, limit, member, message):
    monkeypatch.setattr(archive, limit, 2)
    with pytest.raises(TextError, match=message):
        read_text_file(write_epub(path, ONE_PAGE, more={member: " " * 2_000_001}))


def test_a_false_size_unpacks_no_more_than_it_states(path):
    size = 40_000_000
    data = write_epub(path, ONE_PAGE, more={PAGE: " " * size}).read_bytes()
    path.write_bytes(data.replace(size.to_bytes(4, "little"), (100).to_bytes(4, "little")))
    with path.open("rb") as file, pytest.raises(TextError, match="cannot be unpacked"):
        tracemalloc.start()
        archive.Archive(file, "it").read(PAGE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 10


def test_other_documents_are_refused_with_a_converter(tmp_path):
    with zipfile.ZipFile(docx := tmp_path / "a.docx", "w") as file:
        file.writestr("word/document.xml", "<document/>")
    (pdf := tmp_path / "a.pdf").write_text("%PDF-1.4\n1 0 obj")
    with pytest.raises(TextError, match=r"a Word document.*pandoc"):
        read_text_file(docx)
    with pytest.raises(TextError, match=r"a PDF.*pdftotext"):
        read_text_file(pdf)


def test_an_html_file_has_its_title_author_and_declared_encoding(tmp_path):
    head = '<meta charset="koi8-r"><title>Туман</title><meta name="Author" content="Ann">'
    (path := tmp_path / "a.html").write_bytes(f"{head}<p>Дом</p>".encode("koi8-r"))
    book = read_text_file(path)
    assert (book.title, book.author, book.document.text) == ("Туман", "Ann", "Дом")
    assert read_text_file(path, text_format="plain").startswith("<meta")


def test_an_epub_is_known_by_its_content(path, monkeypatch):
    data = write_epub(path, ONE_PAGE).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_text_file("-").author == "Zoë Marsh"
    with pytest.raises(ConfigError, match="Leave out text_format"):
        read_text_file(path, text_format="ssml")
