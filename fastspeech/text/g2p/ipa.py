"""Parsing the IPA or ARPAbet that a user wrote into a voice's symbols."""

import re
import unicodedata
from collections.abc import Collection

from fastspeech.text.g2p.ipa_chart import is_vowel

MAX_IPA_LENGTH = 1000
# Up to 100 characters, ending at a space if it can, and never between a letter and its marks.
_PIECE = re.compile(
    r"(?s).{1,100}$|.{1,100}(?=\s)|.{1,100}(?<![ˈˌ])(?![ːʰʲʷˤ\u0300-\u036f])|.{100}"
)

_TYPED = str.maketrans(
    {"'": "ˈ", ":": "ː", "g": "ɡ", "ʧ": "tʃ", "ʤ": "dʒ", ".": " ", "\u0361": None, "\u035c": None}
)
# Dictionaries write these sounds of English in another way than eSpeak NG does.
_ENGLISH = str.maketrans({"r": "ɹ", "ɝ": "ɜː", "ɫ": "l", "\u032f": None})
_ENGLISH_PAIRS = ("aɪ", "aʊ", "eɪ", "oʊ", "ɔɪ", "tʃ", "dʒ")
_ARPABET = dict(
    re.findall(
        r"(\w+):(\S+)",
        "AA:ɑː AE:æ AH:ʌ AH0:ə AO:ɔː AW:aʊ AY:aɪ EH:ɛ ER:ɜː ER0:ɚ EY:eɪ IH:ɪ IY:iː IY0:i OW:oʊ "
        "OY:ɔɪ UH:ʊ UW:uː B:b CH:tʃ D:d DH:ð F:f G:ɡ HH:h JH:dʒ K:k L:l M:m N:n NG:ŋ P:p R:ɹ S:s "
        "SH:ʃ T:t TH:θ V:v W:w Y:j Z:z ZH:ʒ",
    )
)
_STRESSES = {"ˈ": 1, "ˌ": 2}


def from_arpabet(text: str) -> str | None:
    """Convert ARPAbet, such as "HH AH0 L OW1", to IPA. Return None for any other text."""
    phonemes = []
    for phone in text.split():
        if not (phoneme := _ARPABET.get(phone) or _ARPABET.get(re.sub("[012]$", "", phone))):
            return None
        phonemes.append({"1": "ˈ", "2": "ˌ"}.get(phone[-1], "") + phoneme)
    return " ".join(phonemes)


def has_phonemes(ipa: str) -> bool:
    return any(unicodedata.category(c) in ("Ll", "Lo") for c in ipa)


def split_long_ipa(ipa: str) -> list[str]:
    """Split a very long pronunciation into several words, between which a sentence can be cut."""
    return [piece for piece in _PIECE.findall(ipa) if has_phonemes(piece)] or [ipa]


def possessive(ipa: str) -> str:
    """Return an English word's IPA with the ending of "'s"."""
    return ipa + (" ɪz" if ipa[-1] in "szʃʒʧʤ" else " s" if ipa[-1] in "ptkfθ" else " z")


def split_ipa(ipa: str, known: Collection[str], english: bool) -> list[tuple[str, int]]:
    """Split IPA into symbols, each with its stress.

    The longest `known` symbol wins, and a stress mark goes to the next vowel.
    """
    text = ipa.translate(_TYPED).translate(_ENGLISH if english else {})
    compounds = [s for s in (*known, *(_ENGLISH_PAIRS if english else ())) if len(s) > 1]
    longest_first = "".join(f"{re.escape(s)}|" for s in sorted(compounds, key=len, reverse=True))
    phonemes, stress = [], 0
    for symbol in re.findall(rf"[ˈˌ]|(?:{longest_first}[^\W\d_])[ːʰʲʷˤ\u0300-\u036f\d]*", text):
        if symbol in _STRESSES:
            stress = _STRESSES[symbol]
        elif is_vowel(symbol):
            phonemes.append((symbol, stress))
            stress = 0
        else:
            phonemes.append((symbol, 0))
    return phonemes
