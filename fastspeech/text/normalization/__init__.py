"""Text normalisation: the rules that read numbers, signs and abbreviations in each language."""

from functools import cache

from fastspeech.common.languages import family
from fastspeech.text.languages import CHARACTERS
from fastspeech.text.normalization import (
    abbreviations,
    chinese,
    dates,
    durations,
    electronic,
    german,
    identifiers,
    interjections,
    multilingual,
    plurals,
    quantities,
    roman,
    roman_multilingual,
    signs,
    streets,
)
from fastspeech.text.normalization.rule import Rule

_ENGLISH = (
    *electronic.RULES,
    *interjections.RULES,
    *durations.RULES,
    *dates.RULES,
    *identifiers.RULES,
    *streets.RULES,
    *plurals.RULES,
    *quantities.RULES,
    *signs.RULES,
    *abbreviations.RULES,
    *roman.RULES,
    *abbreviations.LETTERS,
)
_OWN = {"de": german.RULES, **dict.fromkeys(chinese.LANGUAGES, chinese.RULES)}


@cache
def rules_for(language: str) -> tuple[Rule, ...]:
    """Return a language's rules in order. At each offset, the first that has a reading wins."""
    if language == CHARACTERS:
        return tuple(multilingual.INITIALS)
    if family(language) == "en":
        return _ENGLISH
    own = _OWN.get(family(language), ())
    return (
        *own,
        *multilingual.RULES,
        *interjections.RULES,
        *roman_multilingual.RULES,
        *multilingual.INITIALS,
    )
