"""Splitting a document into the sentences that a voice speaks."""

import logging
import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain

from fastspeech.common.notices import notify
from fastspeech.errors import NoWordsError, TextError
from fastspeech.text.alphabet import Alphabet
from fastspeech.text.document import Document
from fastspeech.text.languages import CHARACTERS
from fastspeech.text.lexicon import Lexicon
from fastspeech.text.phones import NO_WORD, Phone, transcribe
from fastspeech.text.words import TextNormalizer, Word, best_split, split_sentences, split_words

log = logging.getLogger(__name__)

MAX_UNBROKEN = 10_000
_MAX_CHUNK_PHONES = 600  # at the usual pace, under a minute of speech
_SOLID = r"[^\s\x01\x02。！？，、]"  # Chinese and Japanese have these marks in place of spaces
_UNBROKEN = re.compile(rf"(?<!{_SOLID}){_SOLID}{{{MAX_UNBROKEN + 1}}}")


def read_sentences(
    document: Document, language: str, lexicon: Lexicon | None, alphabet: Alphabet | None
) -> Iterator[list[Word]]:
    """Return the document's sentences, reading the first at once and the rest on demand.

    Raises `TextError` if nothing can be spoken. Each character that is left out gets one notice.
    """
    if run := _UNBROKEN.search(document.text):
        raise TextError(
            f"The text has over {MAX_UNBROKEN:,} characters with no space, from {run[0][:20]!r} "
            "on. Remove them, or put spaces between their words."
        )
    unspoken: dict[str, None] = {}
    once = partial(notify, log, "ignored accent", logged=set())
    reader = TextNormalizer(
        language, lambda text: unspoken.update(dict.fromkeys(text)), lexicon, alphabet, once
    )
    sentences = split_sentences(reader.words(document))
    if (first := next(sentences, None)) is None:
        shown = "".join(unspoken)[:20]
        why = f"this voice cannot say {shown!r}" if unspoken else "the text has no words"
        remedy = (
            "words in letters that it knows" if language == CHARACTERS else f"text in {language}"
        )
        raise NoWordsError(f"Nothing to speak: {why}. Give {remedy}.")

    def with_notices() -> Iterator[list[Word]]:
        told = 0
        for sentence in chain([first], sentences):
            if len(unspoken) > told:
                new, told = "".join(unspoken)[told:], len(unspoken)
                message = f"Leaving out characters that this voice cannot say: {new!r}"
                notify(log, "characters left out", message)
            yield sentence

    return with_notices()


def transcribe_in_chunks(
    words: list[Word], language: str, symbols: Collection[str], pace: float
) -> Iterator[tuple[list[Word], tuple[Phone, ...]]]:
    """Yield a sentence's words and phones, in chunks short enough to synthesise at once."""
    phones = transcribe(words, language, symbols).phones
    rates = (pace * words[phone.word].style.rate for phone in phones if phone.word != NO_WORD)
    if len(words) == 1 or sum(max(1, 1 / rate) for rate in rates) <= _MAX_CHUNK_PHONES:
        yield words, phones
        return
    cut = best_split(words[: 1 + len(words) * 2 // 3])
    for half in (words[:cut], words[cut:]):
        yield from transcribe_in_chunks(half, language, symbols, pace)


def warm_up(language: str) -> None:
    """Load the libraries and compile the rules now, so that a first sentence does not wait."""
    if words := split_words("1 a read", language)[0]:
        transcribe(words, language)
