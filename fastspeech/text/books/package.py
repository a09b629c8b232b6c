"""An EPUB's package file, which lists its files, their order, and who wrote it."""

from typing import NamedTuple

from fastspeech.text.books.archive import CONTAINER, Archive, resolve
from fastspeech.text.books.book import one_line


class Item(NamedTuple):
    """A file in a book's manifest."""

    path: str
    media_type: str
    properties: list[str]


class Package:
    """The package file of EPUB 2 or 3."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        named = archive.xml(CONTAINER).find(".//{*}rootfile[@full-path]")
        if named is None:
            raise archive.damaged(f"{CONTAINER} names no package file")
        self._path = resolve("", named.attrib["full-path"])[0]
        self._root = archive.xml(self._path)
        self.items = {
            item.get("id", ""): Item(
                self._member(item.get("href", "")),
                item.get("media-type", "").lower(),
                item.get("properties", "").split(),
            )
            for item in self._root.iterfind("{*}manifest/{*}item")
        }

    def spine(self) -> list[tuple[Item, bool]]:
        """Return the files in reading order, each with whether it is a part of the main text."""
        spine = []
        for reference in self._root.iterfind("{*}spine/{*}itemref"):
            if (name := reference.get("idref", "")) not in self.items:
                raise self.archive.damaged(f"its part {name!r} is not in its manifest")
            spine.append((self.items[name], reference.get("linear") != "no"))
        if not spine:
            raise self.archive.damaged("it lists nothing to read")
        return spine

    def stated(self, name: str) -> str:
        """Return the first value of a field of the metadata, such as `title`, or ""."""
        return one_line(self._root.findtext(f"{{*}}metadata//{{*}}{name}", ""))

    def authors(self) -> list[str]:
        """Return the creators, without translators and illustrators if it says which they are."""
        refined = self._root.iterfind(".//{*}meta[@property='role']")
        roles = {(meta.get("refines"), (meta.text or "").strip()) for meta in refined}
        everyone, authors = [], []
        for creator in self._root.iterfind("{*}metadata//{*}creator"):
            own = {role for target, role in roles if target == f"#{creator.get('id')}"}
            own |= {role for key, role in creator.items() if key.endswith("role")}
            if name := one_line(creator.text or ""):
                everyone.append(name)
                if not own or "aut" in own:
                    authors.append(name)
        return authors or everyone

    def covers(self) -> list[str]:
        """Return the files that may be the cover or a page that shows it, the likeliest first."""
        paths = [item.path for item in self.items.values() if "cover-image" in item.properties]
        for meta in self._root.iterfind(".//{*}meta[@name='cover']"):
            name = meta.get("content", "")  # an item's id, though some books give its path
            paths.append(self.items[name].path if name in self.items else self._member(name))
        for reference in self._root.iterfind("{*}guide/{*}reference[@type='cover']"):
            paths.append(self._member(reference.get("href", "")))
        for name, item in self.items.items():
            if item.media_type.startswith("image/") and "cover" in f"{name} {item.path}".lower():
                paths.append(item.path)
        return list(dict.fromkeys(paths))

    def _member(self, href: str) -> str:
        return self.archive.spelling(resolve(self._path, href)[0])
