"""Converting eSpeak NG's phonemes to the symbols that a voice learns."""

from collections.abc import Mapping
from functools import lru_cache

from fastspeech.common.languages import family
from fastspeech.text.g2p import espeak

Phoneme = tuple[str, int]  # a symbol and its stress: 0 none, 1 primary, 2 secondary

# eSpeak NG silently cuts a word short at about 130 phonemes, and a clause at about 1,000 bytes.
MAX_WORD_PHONEMES = 100
MAX_PHRASE_PHONEMES = 200
# eSpeak NG's English has rare compounds of common sounds. A small corpus learns the parts better.
_ENGLISH_PARTS = {
    "ɑːɹ": "ɑː ɹ",
    "ɔːɹ": "ɔː ɹ",
    "oːɹ": "ɔː ɹ",
    "ɛɹ": "ɛ ɹ",
    "ɪɹ": "ɪ ɹ",
    "ʊɹ": "ʊ ɹ",
    "aɪɚ": "aɪ ɚ",
    "aɪə": "aɪ ə",
    "iə": "i ə",
    "əl": "ə l",
    "n̩": "ə n",
    "oː": "ɔː",
    "ɔ": "ɔː",
    "ʔ": "t",
}


def compound_phonemes(language: str) -> Mapping[str, str]:
    """Return the eSpeak NG phonemes that are replaced, each with its parts between spaces."""
    return _ENGLISH_PARTS if family(language) == "en" else {}


def phrase_phonemes(phrase: str, language: str) -> list[list[Phoneme]]:
    """Return a phrase's phonemes in eSpeak NG's groups: a part of a word, a word, or several."""
    parts = compound_phonemes(language)
    groups = []
    for group in espeak.pronounce(phrase, language):
        phonemes: list[Phoneme] = []
        for phoneme in group:
            stress = 1 if "ˈ" in phoneme else 2 if "ˌ" in phoneme else 0
            symbol = phoneme.replace("ˈ", "").replace("ˌ", "")
            for part in parts.get(symbol, symbol).split():
                if not (part == "ɹ" and phonemes[-1:] == [("ɹ", 0)]):  # a linking r, written twice
                    phonemes.append((part, stress))
                stress = 0
        groups.append(phonemes)
    return groups


@lru_cache(maxsize=65_536)
def word_phonemes(word: str, language: str) -> tuple[Phoneme, ...]:
    """Return the phonemes of a word said alone. A very long one goes by halves, or by digits."""
    phonemes = tuple(phoneme for group in phrase_phonemes(word, language) for phoneme in group)
    if len(phonemes) <= MAX_WORD_PHONEMES or len(word) == 1:
        return phonemes
    middle = len(word) // 2
    pieces = [word[:middle], word[middle:]] if word.isalpha() else list(word)
    return tuple(phoneme for piece in pieces for phoneme in word_phonemes(piece, language))
