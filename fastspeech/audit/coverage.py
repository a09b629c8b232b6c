"""Phone coverage: the phones that a corpus lacks, or has too few of."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fastspeech.common.languages import family
from fastspeech.corpus import PreparedCorpus
from fastspeech.errors import TextError
from fastspeech.text import PAUSES, Word, transcribe
from fastspeech.text.languages import CHARACTERS

RARE = 10  # occurrences
# eSpeak NG has no list of the sounds that a language uses, so they are found by saying things.
_NUMBERS = [str(number) for number in (*range(21), *range(30, 101, 10), 1000, 1_000_000)]
_ENGLISH_WORDS = (
    "pet bat tip dog cook go church judge food van thin this see zoo ship measure hot man sing "
    "red yes way buy boy now bird cup father thought about butter city roses"
)


@dataclass(frozen=True)
class PhoneCount:
    """A phone, and how often the corpus has it."""

    symbol: str
    count: int
    word: str  # an example


def scarce_phones(corpus: PreparedCorpus) -> list[PhoneCount]:
    """Return the phones that the corpus lacks, and then its rare ones, the rarest first."""
    counts, words = np.zeros(len(corpus.symbols), np.int64), {}
    for clip in corpus.clips:
        phones = corpus.measurements(clip)
        for symbol, word in phones[["symbol", "word"]][counts[phones["symbol"]] == 0].tolist():
            words[symbol] = clip.words[word]
        counts += np.bincount(phones["symbol"], minlength=len(counts))
    found = [
        PhoneCount(corpus.symbols[index], int(counts[index]), word)
        for index, word in words.items()
        if corpus.symbols[index] not in PAUSES
    ]
    expected = _expected_phones(corpus.language)
    missing = expected.keys() - {phone.symbol for phone in found}
    scarce = [PhoneCount(symbol, 0, expected[symbol]) for symbol in missing]
    scarce += [phone for phone in found if phone.count < RARE]
    return sorted(scarce, key=lambda phone: (phone.count, phone.symbol))


def describe_search(language: str) -> str:
    """Return a sentence for the report on which phones can be found missing in `language`."""
    if language == CHARACTERS:
        return "With characters for sounds, none can be known to be missing."
    if family(language) == "en":
        return "All the usual sounds of English were looked for."
    return "Only the sounds of this language's numbers were looked for, so others may be missing."


def _expected_phones(language: str) -> dict[str, str]:
    """Return phones that the language is known to use, each with an example word."""
    english = _ENGLISH_WORDS.split() if family(language) == "en" else []
    found: dict[str, str] = {}
    for word in [] if language == CHARACTERS else english + _NUMBERS:
        with suppress(TextError):  # some languages have no numbers
            for phone in transcribe([Word(word)], language).phones:
                if phone.symbol not in PAUSES:
                    found.setdefault(phone.symbol, word)
    return found
