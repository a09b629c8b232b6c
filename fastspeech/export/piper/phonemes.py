"""How Piper spells phones: as eSpeak NG's IPA, decomposed, with an id for each code point."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import PurePosixPath

from fastspeech.text import PAUSES
from fastspeech.text.g2p import espeak
from fastspeech.text.g2p.ipa_chart import LIGATURES, has_vowel, nearest_phone
from fastspeech.text.g2p.phonemes import compound_phonemes
from fastspeech.text.g2p.tones import tone_of, truncate_tone
from fastspeech.text.pauses import SENTENCE_ENDS

PAD, BOS, EOS, SPACE = "_", "^", "$", " "
STRESS_MARKS = ("", "ˈ", "ˌ")
# In the order of Piper's own ids, since some of its ports use those without reading a voice's map.
_USUAL = (
    "_^$ !'(),-.:;?abcdefhijklmnopqrstuvwxyzæçðøħŋœǀǁǂǃɐɑɒɓɔɕɖɗɘəɚɛɜɞɟɠɡɢɣɤɥɦɧɨɪɫɬɭɮɯɰɱɲɳɴɵɶɸɹɺɻɽɾ"
    'ʀʁʂʃʄʈʉʊʋʌʍʎʏʐʑʒʔʕʘʙʛʜʝʟʡʢʲˈˌːˑ˞βθχᵻⱱ0123456789\u0327\u0303\u032a\u032f\u0329ʰˤε↓#"↑'
    "\u033a\u033bgʦX\u031d\u030aɝʷ"
)
_LOOKALIKES = {"g": "ɡ", "ε": "ɛ", "ɝ": "ɚ"}
# Inside a word, a dot or a question mark is a part of some phoneme.
_PUNCTUATION = {
    SPACE: SPACE,
    EOS: ".",
    **dict.fromkeys(",;:", ","),
    **{mark + after: mark for mark in SENTENCE_ENDS for after in (SPACE, EOS)},
}

Spellings = Mapping[str, Sequence[str]]


def espeak_voice(language: str) -> str:
    """Return the name of eSpeak NG's file for a language, which Piper uses: en for en-gb."""
    return PurePosixPath(espeak.voice_file(language).decode().replace("\\", "/")).name.lower()


def spelled(symbol: str) -> str:
    """Return the code points that Piper writes for one of our symbols."""
    return unicodedata.normalize("NFD", truncate_tone(symbol))


def spellings(symbols: Iterable[str], language: str) -> Spellings:
    """Return what each run of code points stands for: sounds in `symbols`, pauses or `SPACE`.

    A text is read by longest match. What matches nothing, such as a stray diacritic, has no sound.
    """
    sounds = [symbol for symbol in symbols if symbol not in PAUSES]
    phonemes = {name: [_LOOKALIKES.get(name, name)] for name in (*_unheard(sounds), *sounds)}
    phonemes |= {name: parts.split() for name, parts in compound_phonemes(language).items()}
    table = {
        spelling: [part if part in sounds else nearest_phone(part, sounds) for part in parts]
        for name, parts in phonemes.items()
        for spelling in (name, spelled(name))
    }
    for ligature, pair in LIGATURES.items():  # as a user may write them between [[ and ]]
        if ligature not in sounds:
            table[ligature] = table.get(pair) or [*table[pair[0]], *table[pair[1]]]
    for spelling, parts in list(table.items()):
        if spelling.endswith("ɹ"):  # a linking r is written twice
            table[spelling + "ɹ"] = parts
        elif spelling.endswith(SENTENCE_ENDS) and spelling[:-1] in table:  # such as Hindi's "r."
            table[spelling + EOS] = [*table[spelling[:-1]], spelling[-1]]
    return table | {spelling: [name] for spelling, name in _PUNCTUATION.items()}


def _unheard(sounds: Sequence[str]) -> list[str]:
    """Return phonemes that a text may hold though training did not: any letter, length and tone."""
    letters = [c for c in _USUAL if unicodedata.category(c) in ("Ll", "Lo")]
    vowels = {sound.removesuffix(tone_of(sound)) for sound in sounds if has_vowel(sound)}
    tones = {tone_of(sound) for sound in sounds}
    tonal = any(tone.isdigit() for tone in tones)
    pairs = [*product(letters, ("", "ː")), *product(sorted(vowels), sorted(tones) if tonal else [])]
    return ["".join(pair) for pair in pairs]


def phoneme_ids(table: Spellings) -> dict[str, int]:
    """Number Piper's usual code points, and then any others in the table."""
    own = sorted(set("".join(table)) - set(_USUAL))
    return {point: index for index, point in enumerate([*_USUAL, *own])}
