"""Transcribing words to phones, with a record of which word each phone belongs to."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from fastspeech.common.languages import family
from fastspeech.errors import TextError
from fastspeech.text.g2p import diacritics
from fastspeech.text.g2p.heteronyms.disambiguation import respellings
from fastspeech.text.g2p.ipa import split_ipa
from fastspeech.text.g2p.phonemes import (
    MAX_PHRASE_PHONEMES,
    MAX_WORD_PHONEMES,
    Phoneme,
    phrase_phonemes,
    word_phonemes,
)
from fastspeech.text.g2p.word_boundaries import split_at_word_boundaries
from fastspeech.text.languages import CHARACTERS, letters
from fastspeech.text.words import MAX_WORD_LENGTH, Word

START = "<start>"  # the silence before the first word
PAUSE = "<pause>"  # a silence that no punctuation explains
PAUSES = (START, PAUSE, ",", ".", "?", "!")
NO_WORD = -1
_STRESS_MARKS = ("", "ˈ", "ˌ")


@dataclass(frozen=True)
class Phone:
    """One phone or pause of a transcript."""

    symbol: str
    stress: int = 0  # 0 none, 1 primary, 2 secondary
    word: int = NO_WORD  # an index into the transcript's words; pauses have none

    @property
    def text(self) -> str:
        """Return the symbol with its IPA stress mark."""
        return _STRESS_MARKS[self.stress] + self.symbol


@dataclass(frozen=True)
class Transcript:
    """A sentence's words, and its phones and pauses in order."""

    words: tuple[str, ...]
    phones: tuple[Phone, ...]


def _pronounce_phrase(words: Sequence[str], language: str) -> list[list[Phoneme]]:
    """Return each word's phonemes, as the word is said within this phrase."""
    alone = [word_phonemes(word, language) for word in words]
    if len(words) == 1:
        return [list(alone[0])]
    said = phrase_phonemes(" ".join(words), language)
    if all(alone) and sum(map(len, said)) >= len(words):
        return split_at_word_boundaries(said, alone)
    halves = words[: len(words) // 2], words[len(words) // 2 :]  # some word has no sound
    return [phonemes for half in halves for phonemes in _pronounce_phrase(half, language)]


def _phrases(words: Sequence[Word], sizes: Sequence[int]) -> Iterator[range]:
    """Yield the runs of words between pauses, each short enough for eSpeak NG to say whole.

    `sizes` counts each word's phonemes. A very long word is a run by itself.
    """
    start = 0
    for end, word in enumerate(words, start=1):
        long_word = max(sizes[end - 1 : end + 1]) > MAX_WORD_PHONEMES
        full = sum(sizes[start : end + 1]) > MAX_PHRASE_PHONEMES
        if _pause_after(word) or end == len(words) or long_word or full:
            yield range(start, end)
            start = end


def _pause_after(word: Word) -> str:
    return word.pause or ("," if word.silence_after else "")


def _spellings(words: Sequence[Word], language: str) -> list[str]:
    """Return the text to give eSpeak NG for each word."""
    # A word with IPA of its own only gives its neighbours their context.
    spellings = [word.text[:MAX_WORD_LENGTH] if word.ipa else word.text for word in words]
    # In a text that is all capitals, "IT" and "US" are not initialisms.
    if sum(len(text) > 1 for text in spellings) > 1 and "".join(spellings).isupper():
        spellings = [text.lower() for text in spellings]
    if family(language) == "en":
        chosen = dict(respellings(words, language))
        return [chosen.get(index, text) for index, text in enumerate(spellings)]
    return [diacritics.respell(text, language) for text in spellings]


def _pronounce(words: Sequence[Word], language: str) -> Iterator[list[Phoneme]]:
    if language == CHARACTERS:
        yield from ([(letter, 0) for letter in letters(word.text)] for word in words)
        return
    spellings = _spellings(words, language)
    for phrase in _phrases(words, [len(word_phonemes(word, language)) for word in spellings]):
        said = _pronounce_phrase([spellings[index] for index in phrase], language)
        for index, phonemes in zip(phrase, said, strict=True):
            text = words[index].text
            marked = phonemes and not text.isascii()
            yield diacritics.apply_diacritics(text, phonemes, language) if marked else phonemes


def transcribe(words: Sequence[Word], language: str, symbols: Collection[str] = ()) -> Transcript:
    """Pronounce every word. The phones open and close with a pause.

    A word's own IPA is split into a voice's `symbols` where it can be.
    """
    phones = [Phone(START)]
    for index, (word, phonemes) in enumerate(zip(words, _pronounce(words, language), strict=True)):
        if word.ipa:
            known = [symbol for symbol in symbols if symbol not in PAUSES]
            phonemes = split_ipa(word.ipa, known, family(language) == "en")
        if not phonemes:
            raise TextError(f"{word.text!r} has no pronunciation. Spell it out in letters.")
        phones += [Phone(symbol, stress, index) for symbol, stress in phonemes]
        if pause := _pause_after(word):
            phones.append(Phone(pause))
    if phones[-1].word != NO_WORD:
        phones.append(Phone(PAUSE))
    return Transcript(tuple(word.text for word in words), tuple(phones))
