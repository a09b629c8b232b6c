"""English web and mail addresses, file names and versions."""

import re

from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.rule import END, Match, Rules, table

RULES = Rules()

SIGN_NAMES = {",": "comma"} | table(
    ". dot, / slash, : colon, @ at, - dash, _ underscore, ? question mark, = equals, & and, "
    "# hash, % percent, + plus, ~ tilde, ! exclamation mark, * star, \\ backslash, ; semicolon, "
    "' apostrophe, $ dollar"
)
_SPELLED = {"edu", "io", "ai", "uk", "us", "eu", "de", "ca", "au", "api", "url"}
_PATH = r"(?:[-A-Za-z0-9./:@_?=&#%+~]*[A-Za-z0-9/])"
_NAME = r"[A-Za-z0-9][-A-Za-z0-9_]{0,62}"


def spell(text: str) -> str:
    """Spell out each letter, digit and sign by its English name."""
    return " ".join(
        numbers.digits(c) if c.isdecimal() else c.upper() if c.isalpha() else SIGN_NAMES.get(c, c)
        for c in text
    )


@RULES.add(
    rf"(?:[a-z]{{3,5}}://|www\.){_PATH}"
    rf"|[A-Za-z0-9][-A-Za-z0-9._+]{{0,63}}@{_NAME}(?:\.{_NAME}){{1,8}}"
    rf"|(?=\d*[A-Za-z])(?:{_NAME}\.){{1,8}}[a-z]{{2,}}\d?{END}(?:/{_PATH}?|:\d+{_PATH}?)?"
)
def _address(match: Match, language: str) -> str:
    def say(part: str) -> str:
        sayable = re.search("[aeiouy]", part.lower()) and part.lower() not in _SPELLED
        return part if sayable and len(part) > 1 else spell(part)

    return " ".join(map(say, re.findall(r"[A-Za-z]+|.", match[0].rstrip("/"))))


@RULES.add(r"v(\d+(?:\.\d+)+)|(\d{1,9}(?:\.\d+){2,})")
def _version(match: Match, language: str) -> str | None:
    if re.fullmatch(r"\d\d?\.\d\d?\.(19|20)\d\d|(1\.)?\d{3}\.\d{3}\.\d{4}", match[0]):
        return None  # a date, or a telephone number
    parts = [numbers.cardinal(part, language) for part in (match[1] or match[2]).split(".")]
    return ("version " if match[1] else "") + (" dot " if len(parts) > 3 else " point ").join(parts)
