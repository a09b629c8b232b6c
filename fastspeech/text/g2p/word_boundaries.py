"""Finding the boundaries between words in the phonemes of a phrase.

A whole phrase gets weak forms and stress right, but eSpeak NG joins some of its words ("was a") and
splits others ("42"). Aligning the phrase with the words said alone finds the boundaries.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from fastspeech.text.g2p.ipa_chart import has_vowel
from fastspeech.text.g2p.phonemes import Phoneme

_KINDS = ("<consonant>", "<vowel>")


def _labels(groups: Iterable[Sequence[Phoneme]]) -> tuple[list[str], list[int], list[int]]:
    """Return the labels to align, the index of each phoneme, and the index of each group's end.

    A phoneme is two labels, its symbol and its kind, so that a vowel would rather match any vowel.
    """
    labels: list[str] = []
    phonemes, ends = [], []
    for group in groups:
        for symbol, _ in group:
            phonemes.append(len(labels))
            labels += (symbol, _KINDS[has_vowel(symbol)])
        ends.append(len(labels))
        labels.append("<gap>")
    return labels, phonemes, ends


def split_at_word_boundaries(
    in_phrase: Sequence[Sequence[Phoneme]], alone: Sequence[Sequence[Phoneme]]
) -> list[list[Phoneme]]:
    """Split a phrase's phonemes into one run for each of its words.

    `in_phrase` is eSpeak NG's groups for the phrase, and `alone` is each word said alone. The
    alignment only chooses where to cut, so no phoneme is doubled or lost. Each word gets at least
    one, so the phrase must have that many.
    """
    from rapidfuzz.distance import Levenshtein  # not needed to train on prepared features

    phonemes = [phoneme for group in in_phrase for phoneme in group]
    (expected, _, ends), (found, starts, _) = _labels(alone), _labels(in_phrase)
    edits = Levenshtein.opcodes(expected, found).as_list()
    sources = [source for _, source, *_ in edits]
    cuts = [0]
    for words_left, end in zip(range(len(alone) - 1, 0, -1), ends, strict=False):
        _, source, _, first, last = edits[bisect_right(sources, end) - 1]
        cut = bisect_left(starts, min(first + end - source, last))
        cuts.append(min(max(cut, cuts[-1] + 1), len(phonemes) - words_left))
    return [phonemes[start:stop] for start, stop in pairwise([*cuts, len(phonemes)])]
