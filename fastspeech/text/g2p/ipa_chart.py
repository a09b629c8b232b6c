"""The IPA chart, for telling vowels from consonants and finding the nearest known phone."""

import math
import unicodedata
from collections.abc import Iterable
from functools import cache

from fastspeech.text.g2p.tones import tone_of, truncate_tone

# The IPA chart. Vowels: rows from close to open, columns from front to back, unrounded then
# rounded. Consonants: a row for each manner, columns from the lips to the glottis, voiceless then
# voiced. A dash is an empty cell.
_VOWELS = ("iy ɨʉ ɯu", "ɪʏ ᵻ- -ʊ", "eø ɘɵ ɤo", "-- əɚ --", "ɛœ ɜɞ ʌɔ", "æ- ɐ- --", "aɶ -- ɑɒ")
_CONSONANTS = (
    "-m -ɱ -- -n -- -ɳ -ɲ -ŋ -ɴ --",
    "pb -- -- td -- ʈɖ cɟ kɡ qɢ ʔ-",
    "-- -- -- ʦʣ ʧʤ -- ʨʥ -- -- --",
    "ɸβ fv θð sz ʃʒ ʂʐ çʝ xɣ χʁ hɦ",
    "ʍw -ʋ -- -ɹ -- -ɻ -j -ɰ -- --",
    "-- -- -ɫ ɬl -ɾ -ɭ -ʎ -ʟ -- --",
    "-ʙ -- -- -r -- -ɽ -- -- -ʀ --",
)
LIGATURES = {"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"}
_ON_THE_CHART = {pair: ligature for ligature, pair in LIGATURES.items()} | {"ɕ": "ʃ", "ʑ": "ʒ"}

# (consonant or not, row, column, rounded or voiced), each weighted by how much it changes a sound.
_POINTS = {
    letter: (20.0 * kind, row * row_weight, column * column_weight, side * side_weight)
    for kind, (chart, row_weight, column_weight, side_weight) in enumerate(
        [(_VOWELS, 1.0, 1.5, 1.2), (_CONSONANTS, 2.0, 0.7, 1.0)]
    )
    for row, cells in enumerate(chart)
    for column, cell in enumerate(cells.split())
    for side, letter in enumerate(cell)
    if letter != "-"
}
_LENGTH_PENALTY = 0.5
_TONE_PENALTY = 3.0


def is_vowel(symbol: str) -> bool:
    """Return whether a symbol starts with a vowel."""
    return _points(symbol)[0][0] == 0


@cache
def has_vowel(symbol: str) -> bool:
    """Return whether any part of a symbol is a vowel, as in the Russian glide and vowel "ja"."""
    return any(point[0] == 0 for point in _points(symbol))


def _points(symbol: str) -> list[tuple[float, ...]]:
    """Return the place on the chart of each of a symbol's letters, or schwa's if none has one."""
    symbol = symbol.removesuffix(tone_of(symbol))
    for letters, ligature in _ON_THE_CHART.items():
        symbol = symbol.replace(letters, ligature)
    letters = "".join(c if c in _POINTS else unicodedata.normalize("NFD", c) for c in symbol)
    return [_POINTS[letter] for letter in letters if letter in _POINTS] or [_POINTS["ə"]]


def nearest_phone(symbol: str, known: Iterable[str]) -> str:
    """Return the `known` symbol that sounds most like `symbol`.

    Phones are compared by how they start and end, which also places diphthongs.
    """
    wanted = _points(symbol)

    def distance(other: str) -> float:
        points = _points(other)
        total = math.dist(wanted[0], points[0]) + math.dist(wanted[-1], points[-1])
        if ("ː" in symbol) != ("ː" in other):
            total += _LENGTH_PENALTY
        if tone_of(other) not in (tone_of(symbol), tone_of(truncate_tone(symbol))):
            total += _TONE_PENALTY
        return total

    return min(known, key=lambda other: (distance(other), other != truncate_tone(symbol)))
