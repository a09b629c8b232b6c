"""Lexical tones, each of which is written as a suffix of its vowel's symbol."""

import re

# Thai, Burmese and Shan write their tones with these. eSpeak NG gives most of them no sound.
TONE_MARKS = "\u0e48\u0e49\u0e4a\u0e4b\u1037\u1038\u1087\u1088\u1089\u108a"

_TONE = re.compile(rf"(?<=.)(?:\d+|ɜ)?[{TONE_MARKS}]*$")


def tone_of(symbol: str) -> str:
    """Return a symbol's tone: digits, a tone mark or "". eSpeak NG writes a lone 3 as "ɜ"."""
    found = _TONE.search(symbol)
    return found[0] if found else ""


def truncate_tone(symbol: str) -> str:
    """Cut a symbol's tone to its first digit, as eSpeak NG's IPA does: "ɑ51" becomes "ɑ5".

    Some released voices were trained on such symbols.
    """
    tone = tone_of(symbol)
    return symbol.removesuffix(tone) + tone.rstrip(TONE_MARKS)[:1].replace("3", "ɜ")
