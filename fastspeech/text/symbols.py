"""The symbols that a voice knows, and the encoding of phones as its model's input tokens."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from fastspeech.common.notices import notify
from fastspeech.text.g2p.ipa_chart import nearest_phone
from fastspeech.text.g2p.tones import truncate_tone
from fastspeech.text.phones import NO_WORD, PAUSE, PAUSES, START, Phone

log = logging.getLogger(__name__)

STRESS_LEVELS = 3  # none, primary and secondary
WORD_POSITIONS = 4  # of a phone in its word: inside, first, last or both; a pause is inside
_PAUSE_SUBSTITUTES = {
    ",": (PAUSE, ".", "!", "?", START),
    PAUSE: (",", ".", "!", "?", START),
}
_END_SUBSTITUTES = (".", "!", "?", ",", PAUSE, START)


def _word_positions(words: np.ndarray, starts: np.ndarray | slice = slice(0)) -> np.ndarray:
    """Return each phone's position in its word: 0 inside, 1 first, 2 last or 3 both.

    `words` holds each phone's word index. A new word also begins at each index in `starts`.
    """
    opens = np.ones(len(words) + 1, bool)
    opens[1:-1] = words[1:] != words[:-1]
    opens[starts] = True
    return np.where(words != NO_WORD, opens[:-1] + 2 * opens[1:], 0)


class SymbolTable:
    """A voice's phone symbols. An unknown symbol is encoded as the nearest, with a notice."""

    def __init__(self, symbols: Iterable[str]) -> None:
        self.symbols = tuple(symbols)
        self._ids = {symbol: index for index, symbol in enumerate(self.symbols)}
        self._substitutes: dict[str, tuple[str, str]] = {}
        self._logged: set[str] = set()

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, phones: Sequence[Phone]) -> np.ndarray:
        """Return `[phones, 3]` tokens: each phone's symbol id, stress and position in its word."""
        ids = [self._id(phone.symbol) for phone in phones]
        stresses, words = [phone.stress for phone in phones], [phone.word for phone in phones]
        return np.array([ids, stresses, _word_positions(np.array(words))], dtype=np.int64).T.copy()

    def encode_corpus(
        self, records: np.ndarray, symbols: Sequence[str], starts: np.ndarray
    ) -> np.ndarray:
        """Return the tokens of a whole corpus's phone records, as `encode` gives them.

        The records index `symbols`, and `starts` holds the index of each clip's first record.
        """
        ids = np.zeros(len(symbols), np.int64)
        for index in np.unique(records["symbol"]):
            ids[index] = self._id(symbols[index])
        positions = _word_positions(records["word"], starts)
        return np.stack([ids[records["symbol"]], records["stress"], positions], axis=1)

    def _id(self, symbol: str) -> int:
        if symbol in self._ids:
            return self._ids[symbol]
        if symbol not in self._substitutes:
            self._substitutes[symbol] = self._substitute(symbol)
        substitute, notice = self._substitutes[symbol]
        notify(log, "unknown sound", notice, self._logged)
        return self._ids[substitute]

    def _substitute(self, symbol: str) -> tuple[str, str]:
        """Return the known symbol to use for an unknown one, and a notice that says so."""
        if truncate_tone(symbol) in self._ids:
            return truncate_tone(symbol), (
                "This voice was trained with one symbol for several tones, and says them "
                "alike. To tell them apart, train on from it with init_from."
            )
        if symbol in PAUSES:
            choices = _PAUSE_SUBSTITUTES.get(symbol, _END_SUBSTITUTES)
            substitute = next(s for s in choices if s in self._ids)
        else:
            substitute = nearest_phone(symbol, (s for s in self.symbols if s not in PAUSES))
        notice = f'This voice never met "{symbol}" in training; using "{substitute}" for it.'
        return substitute, notice
