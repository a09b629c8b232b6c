"""Text normalisation: the rules that read numbers, signs and abbreviations in each language."""

from functools import cache

from fastspeech.common.languages import family
from fastspeech.text.languages import CHARACTERS
from fastspeech.text.normalization import (
    abbreviations,
    dates,
    durations,
    electronic,
    identifiers,
    interjections,
    plurals,
    quantities,
    roman,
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


@cache
def rules_for(language: str) -> tuple[Rule, ...]:
    """Return a language's rules in order. At each offset, the first that has a reading wins."""
    if family(language) == "en":
        return _ENGLISH
    from fastspeech.text.normalization import chinese, german, multilingual, roman_multilingual

    if language == CHARACTERS:
        return tuple(multilingual.INITIALS)
    own = {"de": german.RULES, **dict.fromkeys(chinese.LANGUAGES, chinese.RULES)}
    return (
        *own.get(family(language), ()),
        *multilingual.RULES,
        *interjections.RULES,
        *roman_multilingual.RULES,
        *multilingual.INITIALS,
    )
