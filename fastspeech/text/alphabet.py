"""The letters that a voice of the language `characters` met in training."""

import logging
import unicodedata
from collections.abc import Callable, Iterable

from fastspeech.common.notices import notify
from fastspeech.text.languages import letters

log = logging.getLogger(__name__)


class Alphabet:
    """A voice's known letters, for spelling words with no others."""

    def __init__(self, symbols: Iterable[str]) -> None:
        self._known = set(symbols)
        self._logged: set[str] = set()

    def restrict(self, word: str, left_out: Callable[[str], object]) -> str:
        """Return `word` in known letters. An unknown one loses its accents, or is left out."""
        kept = []
        for letter in word:
            if self._known.issuperset(letters(letter)):
                kept.append(letter)
            elif self._known.issuperset(letters(base := unicodedata.normalize("NFD", letter)[0])):
                kept.append(base)
                message = f'This voice never met "{letter}" in training; using "{base}".'
                notify(log, "unknown letter", message, self._logged)
            else:
                left_out(letter)
        return "".join(kept) if letters("".join(kept)) else ""
