"""The sounds that a corpus has too few of, or lacks."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fastspeech.corpus import PreparedCorpus
from fastspeech.errors import TextError
from fastspeech.text import PAUSES, Word, transcribe
from fastspeech.text.languages import CHARACTERS, family

RARE = 10  # occurrences
# eSpeak NG has no list of the sounds that a language uses, so they are found by saying things.
_NUMBERS = [str(number) for number in (*range(21), *range(30, 101, 10), 1000, 1_000_000)]
_ENGLISH = (
    "pet bat tip dog cook go church judge food van thin this see zoo ship measure hot man sing "
    "red yes way buy boy now bird cup father thought about butter city roses"
)


@dataclass(frozen=True)
class Sound:
    symbol: str
    count: int
    word: str  # that has it


def scarce_sounds(corpus: PreparedCorpus) -> list[Sound]:
    """The missing ones, then the rare ones by their counts."""
    counts, words = np.zeros(len(corpus.symbols), np.int64), {}
    for clip in corpus.clips:
        phones = corpus.measurements(clip)
        for symbol, word in phones[["symbol", "word"]][counts[phones["symbol"]] == 0].tolist():
            words[symbol] = clip.words[word]
        counts += np.bincount(phones["symbol"], minlength=len(counts))
    heard = [
        Sound(corpus.symbols[index], int(counts[index]), word)
        for index, word in words.items()
        if corpus.symbols[index] not in PAUSES
    ]
    expected = _expected(corpus.language)
    missing = expected.keys() - {sound.symbol for sound in heard}
    scarce = [Sound(symbol, 0, expected[symbol]) for symbol in missing]
    scarce += [sound for sound in heard if sound.count < RARE]
    return sorted(scarce, key=lambda sound: (sound.count, sound.symbol))


def searched_for(language: str) -> str:
    """Which sounds can be found missing."""
    if language == CHARACTERS:
        return "With characters for sounds, none can be known to be missing."
    if family(language) == "en":
        return "All the usual sounds of English were looked for."
    return "Only the sounds of this language's numbers were looked for, so others may be missing."


def _expected(language: str) -> dict[str, str]:
    """Sounds of the language, each with a word that has it."""
    english = _ENGLISH.split() if family(language) == "en" else []
    found: dict[str, str] = {}
    for word in [] if language == CHARACTERS else english + _NUMBERS:
        with suppress(TextError):  # some languages have no numbers
            for phone in transcribe([Word(word)], language).phones:
                if phone.symbol not in PAUSES:
                    found.setdefault(phone.symbol, word)
    return found
