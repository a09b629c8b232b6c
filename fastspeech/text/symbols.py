"""The symbols that a voice knows, and phones as the integers that its model reads."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from fastspeech.text.nearest import nearest
from fastspeech.text.phones import NO_WORD, PAUSE, PAUSES, START, Phone
from fastspeech.text.tones import abridged

log = logging.getLogger(__name__)

STRESSES = 3
PLACES = 4  # inside a word, first, last, or both; a pause counts as inside
_PAUSE_STAND_INS = {
    ",": (PAUSE, ".", "!", "?", START),
    PAUSE: (",", ".", "!", "?", START),
}
_END_STAND_INS = (".", "!", "?", ",", PAUSE, START)


class SymbolTable:
    def __init__(self, symbols: Iterable[str]) -> None:
        self.symbols = tuple(symbols)
        self._ids = {symbol: index for index, symbol in enumerate(self.symbols)}
        self._told_of_tones = False

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, phones: Sequence[Phone]) -> np.ndarray:
        """`[phones, 3]`: each phone's symbol, its stress and its place in its word."""
        rows = []
        for index, phone in enumerate(phones):
            place = 0
            if phone.word != NO_WORD:
                first = index == 0 or phones[index - 1].word != phone.word
                last = index == len(phones) - 1 or phones[index + 1].word != phone.word
                place = first + 2 * last
            rows.append((self._id(phone.symbol), phone.stress, place))
        return np.array(rows, dtype=np.int64)

    def _id(self, symbol: str) -> int:
        if symbol not in self._ids and abridged(symbol) in self.symbols:
            if not self._told_of_tones:
                log.warning(
                    "This voice was trained with one symbol for several tones, and says them "
                    "alike. To tell them apart, train on from it with init_from."
                )
            self._ids[symbol], self._told_of_tones = self._ids[abridged(symbol)], True
        elif symbol not in self._ids:
            if symbol in PAUSES:
                choices = _PAUSE_STAND_INS.get(symbol, _END_STAND_INS)
                stand_in = next(s for s in choices if s in self.symbols)
            else:
                stand_in = nearest(symbol, (s for s in self.symbols if s not in PAUSES))
            log.warning(f'This voice never met "{symbol}" in training; using "{stand_in}" for it.')
            self._ids[symbol] = self._ids[stand_in]
        return self._ids[symbol]
