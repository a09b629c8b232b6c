"""The type of a normalisation rule, and helpers for writing rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fastspeech.text.document import Dot, Reading

Match = re.Match[str]
# Takes a match and the language. Returns the words to say, or None if the rule does not apply.
Say = Callable[[Match, str], str | tuple[str, Dot] | None]

END = r"(?![^\W_])"  # no letter or digit follows


@dataclass(frozen=True)
class Rule:
    """A pattern, and a function that gives the words to say for a match."""

    source: str  # of the pattern
    say: Say
    raw: bool = False  # `say` returns text for the other rules to read
    is_ipa: bool = False  # `say` returns the IPA of the match

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Compiled on use, since most rules are of other languages than a voice's."""
        return re.compile(self.source)

    def read(self, match: Match, language: str) -> Reading | None:
        said = self.say(match, language)
        if said is None:
            return None
        words, dot = (said, Dot.ALWAYS) if isinstance(said, str) else said
        if self.raw and words == match[0]:  # it would be read for ever
            return None
        if self.is_ipa:
            return Reading(match.end(), match[0], dot, ipa=words)
        return Reading(match.end(), words, dot, raw=self.raw)


class Rules(list[Rule]):
    """An ordered list of rules."""

    def add(self, pattern: str, raw: bool = False, is_ipa: bool = False) -> Callable[[Say], Say]:
        """Return a decorator that adds its function as the rule for `pattern`."""

        def register(say: Say) -> Say:
            self.append(Rule(pattern, say, raw, is_ipa))
            return say

        return register

    def add_fixed(self, pattern: str, said: str, is_ipa: bool = False) -> None:
        """Add a rule that says the same for every match."""
        self.add(pattern, is_ipa=is_ipa)(lambda match, language: said)


def table(entries: str) -> dict[str, str]:
    """Parse "key value, key value" into a dictionary. A value may have spaces."""
    pairs = (entry.strip().partition(" ") for entry in entries.split(","))
    return {key: value for key, _, value in pairs}


def either(*choices: str) -> str:
    """Return a pattern that matches any of these strings, trying the longest first."""
    return "|".join(map(re.escape, sorted(choices, key=len, reverse=True)))


def word_before(match: Match) -> str:
    """Return the word that ends one space before the match, or ""."""
    found = re.search(r"(\w+)\.?\s$", text_before(match, 24))
    return found[1] if found else ""


def text_before(match: Match, length: int = 48) -> str:
    return match.string[max(match.start() - length, 0) : match.start()]


def text_after(match: Match) -> str:
    return match.string[match.end() : match.end() + 32]
