"""Building EPUBs for tests."""

import io
import zipfile
from urllib.parse import quote

from PIL import Image

CONTAINER = (
    '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
    '<rootfile full-path="OPS/book.opf"/></rootfiles></container>'
)
METADATA = "<dc:title>The Ferry &amp; the Fog</dc:title><dc:creator>Zoë Marsh</dc:creator>"
COVER = '<item id="c" href="art/front.png" media-type="image/png" properties="cover-image"/>'


def page(body, head=""):
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE html>\n'
        '<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops">'
        f"<head><title/>{head}</head><body>{body}</body></html>"
    )


def picture(mode="RGB", colour="red", size=(60, 90), format="PNG"):
    Image.new(mode, size, colour).save(file := io.BytesIO(), format)
    return file.getvalue()


def write_epub(
    path, pages, contents=(), *, version=3, metadata=METADATA, items="", guide="", aside=(), more=()
):
    """Write `pages`, bodies by name, in OPS/text. `contents` has links from OPS/toc, and titles.

    `aside` names the pages that are not linear. `more` replaces members, or with None removes them.
    """
    manifest = [
        f'<item id="p{n}" href="text/{quote(name)}" media-type="application/xhtml+xml"/>'
        for n, name in enumerate(pages)
    ][::-1]
    spine = [
        f'<itemref idref="p{n}" linear="{"no" if name in aside else "yes"}"/>'
        for n, name in enumerate(pages)
    ]
    members = {f"OPS/text/{name}": page(body) for name, body in sorted(pages.items())}
    if version == 3:
        links = "".join(f'<li><a href="{href}">{title}</a></li>' for href, title in contents)
        numbers = '<nav epub:type="page-list"><a href="../text/a.xhtml">1</a></nav>'
        members["OPS/toc/nav.xhtml"] = page(f'{numbers}<nav epub:type="toc"><ol>{links}</ol></nav>')
        manifest.append('<item id="nav" href="toc/nav.xhtml" properties="nav"/>')
    else:
        points = "".join(
            f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{href}"/>'
            for href, title in contents
        )
        members["OPS/toc/toc.ncx"] = (
            '<!DOCTYPE ncx PUBLIC "-//NISO//DTD ncx 2005-1//EN" "ncx-2005-1.dtd">'
            '<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/">'
            f"<navMap>{points}{'</navPoint>' * len(contents)}</navMap></ncx>"
        )
        manifest.append('<item id="x" href="toc/toc.ncx" media-type="application/x-dtbncx+xml"/>')
    members["META-INF/container.xml"] = CONTAINER
    members["OPS/book.opf"] = (
        '<package xmlns="http://www.idpf.org/2007/opf" xmlns:opf="http://www.idpf.org/2007/opf" '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata>{metadata}</metadata>'
        f"<manifest>{''.join(manifest)}{items}</manifest><spine>{''.join(spine)}</spine>"
        f"<guide>{guide}</guide></package>"
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/epub+zip", zipfile.ZIP_STORED)
        for name, content in (members | dict(more)).items():
            if content is not None:
                archive.writestr(name, content)
    return path
