"""How numbers, signs and abbreviations are read, in each language."""

from functools import cache

from fastspeech.text.languages import CHARACTERS, family
from fastspeech.text.rules import abbreviations, addresses, dates, german, others, quantities
from fastspeech.text.rules.rule import Rule


@cache
def rules_for(language: str) -> tuple[Rule, ...]:
    """At each place in a text, the first rule that has a reading wins."""
    if language == CHARACTERS:
        return (*others.INITIALS,)
    if family(language) == "en":
        return (*addresses.RULES, *dates.RULES, *quantities.RULES, *abbreviations.RULES)
    return (*(german.RULES if family(language) == "de" else ()), *others.RULES, *others.INITIALS)
