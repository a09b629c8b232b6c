"""Interjections and stammers, which eSpeak NG would spell out: "Shh" and "W-what"."""

import re

from fastspeech.text.g2p.ipa_chart import has_vowel
from fastspeech.text.g2p.phonemes import word_phonemes
from fastspeech.text.normalization.rule import END, Match, Rules

RULES = Rules()

# A short one needs its capital and its punctuation, since "mm", "sh" and "ssh" are other things.
_ALONE = r"(?=[,.!?—–])(?!\.\w)"
_INTERJECTIONS = {
    r"(?i:m+-?h+m+)": "mhm",
    rf"(?i:s*h{{2,}}(?<=sh{{2}})h*|s{{3,}}h+|s+h{{3,}})|Ss?h{_ALONE}": "ʃ",
    rf"(?!M{{3}}{END})(?i:m{{3,}})|Mm{_ALONE}": "m",
    rf"(?!HMM{END})(?i:h+m{{2,}})|Hm{_ALONE}": "hm",
    r"(?i:h+r?m+p?[pf]h?f*)(?<![A-Z]{3})": "həmf",
    rf"(?i:ps{{2,}}t+)|Pst{_ALONE}": "pst",
    r"(?i:pf{2,}t*)|[Pp]ft": "pft",
    r"[Tt]sk": "tɪsk",
    r"(?i:br{2,})": "bɜː",
    r"(?i:gr{2,})": "ɡɜː",
    r"(?i:z{3,})": "z",
    r"[Ss]s{2,}": "s",
}
# Here the letter is meant by its name.
_NAMED = re.compile(
    r"(?i)t-(?:test|top|tube|track|tail|type|table|town|time(?=line))|b-(?:ball|boy|block|battery)"
    r"|c-(?:class|clamp|clef|corp|cell|card|code)|d-day|s-(?:shape|series|score)|f-factor"
    r"|p-(?:plate|pop|p(?:hase|rotein))|l-(?:leucine|lysine)|m-mode|r-rat(?:ed|ing)|n-(?:ni|nu)"
)
_CONTINUANTS = "fvszʃʒθðmnl"

for _pattern, _ipa in _INTERJECTIONS.items():
    RULES.add_fixed(rf"(?:{_pattern}){END}(?!')", _ipa, is_ipa=True)


@RULES.add(r"(?i)([b-df-hj-np-tv-z]{1,3}|[aio])(?=(?:-\1)*-(\1[a-z]+))", is_ipa=True)
def _stammer(match: Match, language: str) -> str | None:
    """Read a stammer as its word's first phonemes. A stop gets a schwa, so that it is heard."""
    if _NAMED.match(match.string, match.start()):
        return None
    symbols = [symbol for symbol, _ in word_phonemes(match[2].lower(), language)]
    vowel = next((index for index, symbol in enumerate(symbols) if has_vowel(symbol)), len(symbols))
    said = "".join(symbols[: max(1, min(vowel, len(match[1])))])
    return (said if not vowel or said[-1] in _CONTINUANTS else said + "ə") or None
