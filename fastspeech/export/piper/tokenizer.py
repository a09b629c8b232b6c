"""From Piper's phoneme ids to the model's tokens, in tensors alone and in linear memory."""

from enum import IntEnum

import torch
from torch import Tensor, nn

from fastspeech.export.piper.phonemes import EOS, SPACE, STRESS_MARKS, Spellings, phoneme_ids
from fastspeech.text import PAUSES, Phone, SymbolTable
from fastspeech.text.pauses import SENTENCE_ENDS
from fastspeech.text.phones import START

_DOUBLINGS = 22  # enough for four million phones, whose audio no machine could hold
_DEAD, _ROOT = 0, 1  # nodes of the trie
_NOTHING, _SOUND, _SPACE, _COMMA, _END = range(5)  # what a part of a spelling is


class Boundary(IntEnum):
    """The kind of boundary after a phone. A higher one is a better place to end a pass."""

    BEFORE_PAUSE, IN_WORD, WORD, COMMA, SENTENCE = range(5)


class Tokenizer(nn.Module):
    """Matches code points against the spellings of a voice's symbols, with a trie in a table."""

    def __init__(self, symbols: SymbolTable, table: Spellings) -> None:
        super().__init__()
        ids = phoneme_ids(table)
        prefixes = sorted({text[:end] for text in table for end in range(len(text) + 1)})
        nodes = {prefix: node for node, prefix in enumerate(prefixes, start=_ROOT)}
        self.longest, self.alphabet, self.eos = max(map(len, table)), len(ids), ids[EOS]
        self.children_of = torch.full((len(nodes) + 1, len(ids)), _DEAD, dtype=torch.int32)
        for prefix in prefixes[1:]:
            self.children_of[nodes[prefix[:-1]], ids[prefix[-1]]] = nodes[prefix]
        # Of the spelling that ends at each node: the kind and the symbol of each of its parts.
        widest = max(map(len, table.values()))
        self.parts = torch.zeros(len(nodes) + 1, widest, 2, dtype=torch.int64)
        for text, names in table.items():
            self.parts[nodes[text], : len(names)] = torch.tensor([_part(symbols, n) for n in names])
        self.is_spelling = (self.parts[:, 0, 0] != _NOTHING).long()
        self.stress_of = torch.zeros(len(ids), dtype=torch.int64)
        for stress, mark in enumerate(STRESS_MARKS[1:], start=1):
            self.stress_of[ids[mark]] = stress
        self.on_first_part = (torch.arange(widest) == 0).long()
        self.start = torch.tensor([[_END, _part(symbols, START)[1], 0]])

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `[phones, 3]` tokens for `[ids]`, and the `Boundary` after each.

        They open with `START`. Every other pause follows a sound, and one follows the last sound.
        """
        ids = torch.cat([ids, ids.new_full((1,), self.eos)])
        ids = _select(ids, (ids > 0) & (ids < self.alphabet))  # the pad is 0
        nodes, lengths = self._longest_matches(ids)
        starts = _walk(lengths)
        stress = _previous(self.stress_of[ids])[starts, None] * self.on_first_part
        rows = torch.cat([self.parts[nodes[starts]], stress[:, :, None]], dim=2).reshape(-1, 3)
        rows = torch.cat([self.start, _select(rows, rows[:, 0] != _NOTHING)])

        sound = (rows[:, 0] == _SOUND).long()
        place = sound * (1 - _previous(sound) + 2 * (1 - _next(sound)))
        rows = torch.stack([rows[:, 0], rows[:, 1], rows[:, 2] * sound, place], dim=1)
        rows = _select(rows, rows[:, 0] != _SPACE)
        pause = (rows[:, 0] != _SOUND).long()
        rows = _select(rows, pause * _previous(pause) == 0)
        return rows[:, 1:], _boundaries(rows[:, 0], rows[:, 3])

    def _longest_matches(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the node and length of the longest spelling at each place, or `_DEAD` and 1."""
        node, best, length = (torch.full_like(ids, first) for first in (_ROOT, _DEAD, 1))
        children = self.children_of.flatten()
        for depth in range(1, self.longest + 1):
            node, ids = children[node * self.alphabet + ids].long(), _next(ids)
            found = self.is_spelling[node]
            best, length = best + found * (node - best), length + found * (depth - length)
        return best, length


def _part(symbols: SymbolTable, name: str) -> tuple[int, int]:
    if name == SPACE:
        return _SPACE, 0
    kind = _END if name in SENTENCE_ENDS else _COMMA if name in PAUSES else _SOUND
    return kind, int(symbols.encode([Phone(name)])[0, 0])


def _walk(lengths: Tensor) -> Tensor:
    """Return the places reached from 0 by steps of each one's length, by pointer doubling."""
    places = torch.arange(lengths.shape[0])
    end = places[-1:] + 1
    jump, path = torch.cat([places + lengths, end]), places[:1]
    for _ in range(_DOUBLINGS):
        path, jump = torch.cat([path, jump[path]])[: lengths.shape[0]], jump[jump]
    return _select(path, path < end)


def _boundaries(kind: Tensor, place: Tensor) -> Tensor:
    sound = (kind == _SOUND).long()
    ends = (kind == _END) | (_next(kind) == _NOTHING)
    of_sound = _next(sound) * torch.where(place >= 2, Boundary.WORD.value, Boundary.IN_WORD.value)
    return torch.where(
        sound == 1, of_sound, torch.where(ends, Boundary.SENTENCE.value, Boundary.COMMA.value)
    )


def _select(rows: Tensor, mask: Tensor) -> Tensor:
    return rows[mask.nonzero()[:, 0]]


def _previous(values: Tensor) -> Tensor:
    return torch.cat([values.new_zeros(1), values])[:-1]


def _next(values: Tensor) -> Tensor:
    return torch.cat([values, values.new_zeros(1)])[1:]
