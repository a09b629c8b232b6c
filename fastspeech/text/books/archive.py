"""The ZIP archive of an EPUB, which is read within limits and never unpacked to a disk."""

import posixpath
import unicodedata
import zipfile
import zlib
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from fastspeech.common.terminal import printable
from fastspeech.errors import TextError

CONTAINER = "META-INF/container.xml"
MAX_UNPACKED_MB = 1000  # of all its files, with the pictures and sound that are never read
MAX_READ_MB = 50  # of those that are read, which is hundreds of hours of text
_ENCRYPTION = "META-INF/encryption.xml"
# These only scramble the start of a font, so that it cannot be installed.
_FONT_OBFUSCATIONS = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_PASSWORD_FLAG = 0x1
_UTF8_FLAG = 0x800
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)


def resolve(base: str, href: str) -> tuple[str, str]:
    """Return the member and the fragment that a link in the member `base` points to."""
    path, _, fragment = href.strip().partition("#")
    joined = posixpath.join(posixpath.dirname(base), unquote(path)) if path else base
    return posixpath.normpath(joined).lstrip("/"), unquote(fragment)


class Archive:
    """An EPUB's files. Opening one that is damaged, too large or encrypted raises `TextError`."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name, self._bytes_read = name, 0
        try:
            self._zip = zipfile.ZipFile(file)
        except _ZIP_ERRORS as error:
            raise self.damaged("it is not a whole ZIP archive") from error
        members = self._zip.infolist()
        self._members = {_name_of(member): member for member in members}
        # Books that were made on Windows or macOS differ from their links in case and accents.
        self._loosely = {_loose(name): name for name in self._members}
        if sum(member.file_size for member in members) > MAX_UNPACKED_MB * 10**6:
            raise self._too_large(f"unpacks to over {MAX_UNPACKED_MB:,} MB")
        if any(member.flag_bits & _PASSWORD_FLAG for member in members) or self._is_encrypted():
            raise TextError(
                f"{name} is locked by DRM or a password, so its text cannot be read. "
                "Get a copy without DRM from its seller or publisher."
            )

    def __contains__(self, path: str) -> bool:
        return self.spelling(path) in self._members

    def spelling(self, path: str) -> str:
        """Return a path as the archive spells it."""
        return path if path in self._members else self._loosely.get(_loose(path), path)

    def read(self, path: str) -> bytes:
        """Return a member's bytes, having checked them against their checksum."""
        if (member := self._members.get(self.spelling(path))) is None:
            raise self.damaged(f"{path} is missing")
        # The two that EPUB allows are also those that `zipfile` can unpack a part of.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self.damaged(f"{path} is compressed in a way that EPUB does not allow")
        if self._bytes_read + member.file_size > MAX_READ_MB * 10**6:
            raise self._too_large(f"has over {MAX_READ_MB} MB of text, styles and cover")
        self._bytes_read += member.file_size
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)  # the stated size may be a lie
        except _ZIP_ERRORS as error:
            raise self.damaged(f"{path} cannot be unpacked") from error

    def xml(self, path: str) -> Element:
        """Parse a member as XML, with no entities of its own."""
        try:
            root: Element = ElementTree.fromstring(self.read(path).lstrip(b" \t\r\n"))
        except DefusedXmlException as error:
            raise self.damaged(f"{path} declares entities, which are never expanded") from error
        except (ParseError, ValueError, LookupError) as error:  # the last two, of an encoding
            raise self.damaged(f"{path} is not valid XML: {error}") from error
        return root

    def damaged(self, problem: str) -> TextError:
        """Return the error for a book with this problem."""
        return TextError(
            f"{self.name} is damaged, or is not an EPUB: {printable(problem)}. "
            "Download it again, or convert it to EPUB with Calibre."
        )

    def _too_large(self, problem: str) -> TextError:
        return TextError(f"{self.name} {problem}, the most for a book. Split it with Calibre.")

    def _is_encrypted(self) -> bool:
        if _ENCRYPTION not in self:
            return False
        methods = self.xml(_ENCRYPTION).iterfind(".//{*}EncryptionMethod")
        return any(method.get("Algorithm") not in _FONT_OBFUSCATIONS for method in methods)


def _name_of(member: zipfile.ZipInfo) -> str:
    """Return a member's name, which in an EPUB is UTF-8 whether or not its flag says so."""
    if member.flag_bits & _UTF8_FLAG:
        return member.filename
    return member.filename.encode("cp437", "replace").decode(errors="replace")


def _loose(path: str) -> str:
    return unicodedata.normalize("NFC", unquote(path)).casefold().replace("\\", "/")
