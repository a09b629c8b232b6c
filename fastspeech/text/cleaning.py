"""Removing what a terminal, an editor or a typesetter added to a text."""

import re
import unicodedata

# Control sequences (colours, cursor moves), operating system commands (titles, links) and others.
_TERMINAL_CODE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)|\x1b[()][0-B]|\x1b[78=>Mc]"
)
_BREAKS = {"\r": "\n", "\x85": "\n", "\u2028": "\n", "\f": "\n\n", "\u2029": "\n\n"}
_INVISIBLE = "\xad\u2060\ufeff"
_NOT_VARIANTS = "ºªำຳ"  # NFKC would change how these are read
_PLAIN = str.maketrans("’‘ʼ‛＇′″”“‐‑﹣－…\xa0\u2009\u202f％＄˚", "''''''\"\"\"----.   %$°")
_SOFT_HYPHEN = re.compile(r"\xad *\n *")
# Word processors indent a list, and set its marks off, with spaces that do not break.
_LINE_OPENING = re.compile(r"(?m)^[ \xa0]*(?:[-*+•◦▪‣·>]|#{1,6}|\(?\w{1,4}[.)])[ \xa0]+")
# Typed where a keyboard's apostrophe is hard to find. On some, it comes with a space after it.
_APOSTROPHE = re.compile(
    r"(?<=[^\W\d_])(?:[´`ʹ](?=[^\W\d_])|´ (?=(?:s|t|d|m|ll|re|ve)\b))|(?<=\d)[´`](?=s\b)"
)


def _cleaned(character: str) -> str:
    category = unicodedata.category(character)
    if character in _BREAKS:
        return _BREAKS[character]
    if character in _INVISIBLE:
        return ""
    if category == "Cc":
        return character if character == "\n" else " "
    if category == "Cs":  # bytes of an argument that were not UTF-8
        return "\ufffd"
    if category == "Nd":
        return str(unicodedata.decimal(character))
    # Ligatures and full-width letters become plain ones; NFKC would also turn "1½" into "11⁄2".
    if category[0] == "L" and character not in _NOT_VARIANTS:
        return unicodedata.normalize("NFKC", character)
    return character


def clean(text: str) -> str:
    """Return the visible text in NFC, with "\\n" as its only control character."""
    text = _TERMINAL_CODE.sub("", text).replace("\r\n", "\n")
    text = _APOSTROPHE.sub("'", _SOFT_HYPHEN.sub("", text))
    text = _LINE_OPENING.sub(lambda opening: opening[0].replace("\xa0", " "), text)
    return unicodedata.normalize("NFC", text.translate({ord(c): _cleaned(c) for c in set(text)}))


def plain_punctuation(text: str) -> str:
    """Replace typographic punctuation with ASCII, keeping the text's length."""
    return text.translate(_PLAIN)
