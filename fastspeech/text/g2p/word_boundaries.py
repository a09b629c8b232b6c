"""Where one word ends and the next begins, in the sounds of a phrase.

A whole phrase gets weak forms and stress right, but eSpeak NG joins some of its words ("was a") and
splits others ("42"). Matching it with the words said alone finds the boundaries.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from fastspeech.text.g2p.nearest import has_vowel
from fastspeech.text.g2p.sounds import Phoneme

_KINDS = ("<consonant>", "<vowel>")
_GAP = "<gap>"


def _labels(groups: Iterable[Sequence[Phoneme]]) -> tuple[list[str], list[int], list[int]]:
    """What is matched, with the place of each sound and of each group's end.

    A sound is two tokens, its symbol and its kind, so that a vowel would rather match any vowel.
    """
    labels: list[str] = []
    phonemes, ends = [], []
    for group in groups:
        for symbol, _ in group:
            phonemes.append(len(labels))
            labels += (symbol, _KINDS[has_vowel(symbol)])
        ends.append(len(labels))
        labels.append(_GAP)
    return labels, phonemes, ends


def split_at_word_boundaries(
    in_phrase: Sequence[Sequence[Phoneme]], alone: Sequence[Sequence[Phoneme]]
) -> list[list[Phoneme]]:
    """Cut the sounds of eSpeak NG's groups, `said`, into a run for each of the words in `alone`.

    The match only chooses where to cut, so no sound can be doubled or lost. Each word gets at least
    one; `said` must have that many.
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
