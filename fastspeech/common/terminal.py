"""Showing someone else's text, which must not act on the terminal."""

import re

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return `text` as one line, with each control character written as Python escapes it."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
