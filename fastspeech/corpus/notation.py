"""Telling phones from ordinary spelling."""

import re

# Not ə, ɛ, ɔ or ŋ, with which some languages are spelt.
_IPA = re.compile("[ˈˌːɐɑɒɕɚɜɝɡɪɫɯɹɾʁʂʃʊʌʐʒʤʧᵻ]")
_LEAST_IPA = 0.04  # of the characters
_ARPABET = re.compile(r"(\b[AEIOU][AEHORWY][012]\b.*){2}|\{([A-Z]{1,2}\d? )+[A-Z]{1,2}\d?\}")
_TONES = re.compile(r"(\W*[a-zü]{1,6}:?[1-6]\b)+\W*")  # pinyin or jyutping
_JAMO = re.compile("[\u1100-\u11ff\u3131-\u3163]{2}")  # Korean syllables, taken apart


def phonetic_alphabet(text: str) -> str | None:
    """Return "IPA" or "ARPAbet" if `text` is phones that would be misread as spelling."""
    if len(_IPA.findall(text)) > _LEAST_IPA * len(text):
        return "IPA"
    return "ARPAbet" if _ARPABET.search(text) else None


def is_pronunciation(text: str) -> bool:
    """Return whether `text` is phones, pinyin or jamo, and so a poor choice of transcript."""
    braced = text.startswith("{") and text.endswith("}")
    return bool(braced or _TONES.fullmatch(text) or _JAMO.search(text) or phonetic_alphabet(text))
