"""How a sentence ends, found from its tokens: `text.intonation`'s rule, in a traceable form.

A graph has no text, so it knows the words that open a question by their phones.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from fastspeech.common import notices
from fastspeech.text import PAUSES, Phone, SymbolTable, Word, transcribe
from fastspeech.text.g2p.phonemes import phrase_phonemes
from fastspeech.text.intonation import Label, auxiliaries, lead_ins, question_words
from fastspeech.text.pauses import SENTENCE_ENDS

_OTHER, _LEAD_IN, _AUXILIARY, _QUESTION_WORD = range(4)  # what a word is
_HASHED_OFFSETS = 16  # a word's later phones share the last offset
_CODE_LIMIT = 2**31
# A word's end changes with the next sound: "what is" flaps, "to go" reduces, and "quand il" links.
_FOLLOWERS = "a is est ami or you he the to do be go me si not que qui"


class Endings(nn.Module):
    """Labels a sentence's tokens as `labels_for` does, where no word is prominent."""

    def __init__(self, symbols: Sequence[str], language: str) -> None:
        super().__init__()
        self.has_endings = bool(question_words(language))
        self.is_sound = torch.tensor([symbol not in PAUSES for symbol in symbols]).long()
        self.is_end = torch.tensor([symbol in SENTENCE_ENDS for symbol in symbols]).long()
        self.is_question = torch.tensor([symbol == "?" for symbol in symbols]).long()
        # A word's hash is the sum of a random code for each of its symbols at its offset.
        codes = np.random.default_rng(0).integers(_CODE_LIMIT, size=len(symbols) * _HASHED_OFFSETS)
        self.codes = torch.from_numpy(codes)

        table, kinds = SymbolTable(symbols), {}
        with notices.silenced("fastspeech"):  # of sounds that the voice lacks, in no user's text
            for kind, phones in _listed_words(language):
                ids = table.encode(phones)[:, 0]
                offsets = np.arange(len(ids)).clip(max=_HASHED_OFFSETS - 1)
                kinds[int(codes[ids * _HASHED_OFFSETS + offsets].sum())] = kind
        self.hashes, self.kinds = torch.tensor([*kinds]), torch.tensor([*kinds.values()])

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the `[phones]` labels of one sentence's `[phones, 3]` tokens."""
        symbols = tokens[:, 0]
        if not self.has_endings:
            return torch.zeros_like(symbols)
        index, mark = torch.arange(symbols.shape[0]), symbols[-1:]
        kinds = self._clause_openings(symbols, tokens[:, 2], index)

        def last(kind: int) -> Tensor:
            return ((index + 1) * (kinds == kind).long()).float().max()

        rises = self.is_question[mark] * (last(_AUXILIARY) >= last(_QUESTION_WORD)).long()
        ending = torch.where(rises == 1, Label.RISE.value, Label.FALL.value)
        is_labelled = (index == index[-1]) & (self.is_end[mark] == 1)
        return torch.where(is_labelled, ending, Label.NONE.value)

    def _clause_openings(self, symbols: Tensor, places: Tensor, index: Tensor) -> Tensor:
        """Return the kind of each clause's first word that is not a lead-in, at its first phone."""
        sound = self.is_sound[symbols]
        opens = sound * (places % 2)  # an odd place opens a word
        offsets = (index - _run_sums(index * opens, opens)).clamp(max=_HASHED_OFFSETS - 1)
        hashes = _run_sums(self.codes[symbols * _HASHED_OFFSETS + offsets] * sound, opens)
        kinds = ((hashes[:, None] == self.hashes).long() * self.kinds).sum(dim=1)

        counted, pause = opens * (kinds != _LEAD_IN).long(), 1 - sound
        count = counted.cumsum(0)
        is_first = count - _run_sums(count * pause, pause) == 1
        return torch.where(is_first & (counted == 1), kinds, _OTHER)


def _run_sums(values: Tensor, opens: Tensor) -> Tensor:
    """Return the sum of `values` over each row's run. A run starts wherever `opens` is 1."""
    runs = opens.cumsum(0)
    sums = torch.cat([torch.zeros_like(values), values.new_zeros(1)])
    return sums.scatter_add(0, runs, values)[runs]


@cache
def _listed_words(language: str) -> list[tuple[int, tuple[Phone, ...]]]:
    """Return the kind and the phones of each way to say each listed word.

    Of two that sound alike, such as French "ou" and "où", the later counts.
    """
    lists = {_LEAD_IN: lead_ins, _AUXILIARY: auxiliaries, _QUESTION_WORD: question_words}
    return [
        (kind, phones)
        for kind, listed in lists.items()
        for word in listed(language)
        for phones in dict.fromkeys(_pronunciations(word, language))
    ]


def _pronunciations(word: str, language: str) -> Iterator[tuple[Phone, ...]]:
    """Yield a word's phones alone, before other words, and after each lead-in."""
    phrases = [
        (0, [word]),
        *((0, [word, follower]) for follower in _FOLLOWERS.split()),
        *((1, [lead_in, word, "a"]) for lead_in in lead_ins(language)),
        *((1, [lead_in, word]) for lead_in in lead_ins(language)),
    ]
    for number, texts in phrases:
        phones = transcribe([Word(text) for text in texts], language).phones
        yield tuple(Phone(phone.symbol) for phone in phones if phone.word == number)
        # Piper keeps as one word what eSpeak NG joins, such as "does not" and "qu'est-ce que".
        may_join = number == 0 and word not in lead_ins(language)
        if may_join and len(phrase_phonemes(" ".join(texts), language)) == 1:
            yield tuple(Phone(phone.symbol) for phone in phones[1:-1])
