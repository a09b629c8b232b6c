"""Telling the names that a reader probably says otherwise than eSpeak NG does."""

import re
from collections.abc import Sequence

from fastspeech.text.g2p.heteronyms import tagger
from fastspeech.text.languages import CHARACTERS, family

# Spellings that are common in English, French or Slavic names, and rare in other languages' words.
_FOREIGN = re.compile(r"(?i)eau|ou[lxsi]|cq|ough|wh|sh(?!a[flu]|ei)|zh|[łřęńćčšžâêîôû]")
_SHORTEST = 3


def foreign_names(words: Sequence[str], language: str) -> list[bool]:
    """Return whether each word of a sentence is one.

    In English, that is a name which is not among its common words. Elsewhere it is one which is, or
    which has a foreign spelling, or which stands beside such a name.
    """
    if language == CHARACTERS:
        return [False] * len(words)
    english = tagger.vocabulary()
    named = [len(word) >= _SHORTEST and word[0].isupper() and not word.isupper() for word in words]
    known = [word.lower().removesuffix("'s") in english for word in words]
    if family(language) == "en":
        return [named[n] and not known[n] and n > 0 for n in range(len(words))]
    sure = [
        named[n] and ((known[n] and n > 0) or bool(_FOREIGN.search(word)))
        for n, word in enumerate(words)
    ]
    return [named[n] and any(sure[max(n - 1, 0) : n + 2]) for n in range(len(words))]
