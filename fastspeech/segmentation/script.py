"""The text that was to be read, as arrays of its words and their sounds."""

import re
import sys
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from operator import itemgetter

import numpy as np

from fastspeech.common.languages import family
from fastspeech.corpus.formats.cue import Cue
from fastspeech.errors import TextError
from fastspeech.text import Word, split_sentences, transcribe
from fastspeech.text.cleaning import clean
from fastspeech.text.g2p.heteronyms import tagger
from fastspeech.text.g2p.tones import tone_of
from fastspeech.text.languages import CHARACTERS
from fastspeech.text.markup.markdown import is_markdown
from fastspeech.text.markup.parsing import read_prose
from fastspeech.text.pauses import SENTENCE_ENDS
from fastspeech.text.phones import NO_WORD
from fastspeech.text.words import TextNormalizer

UNSAYABLE = "<unsayable>"  # the sound of a word with no pronunciation


# Spellings that are common in English, French or Slavic names, and rare in other languages' words.
_FOREIGN = re.compile(r"(?i)eau|ou[lxsi]|cq|ough|wh|sh(?!a[flu]|ei)|zh|[łřęńćčšžâêîôû]")
_SHORTEST_NAME = 3  # letters


class Break(IntEnum):
    """The kind of boundary that the text has before a word."""

    NEVER = 0  # it is within one written word, as "dollars" is in "$4"
    SPACE = 1
    COMMA = 2
    SENTENCE = 3
    MARKED = 4  # a label or a text ends


class Script:
    """The texts of all recordings, end to end. Ten hours of speech take a few megabytes."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.symbols: dict[str, int] = {}
        self.written: list[str] = []  # each word with its punctuation and spaces
        self.spoken: list[str] = []
        self._sounds, self._firsts = array("i"), array("i", [0])
        self._breaks, self._times = array("b", [Break.MARKED]), array("f")
        self._foreign = array("b")
        self._speakers: list[tuple[int, str]] = []  # each from the word with that number on
        self._titles: dict[int, int] = {}  # from the first word of each to one past its last

    def add(self, texts: Iterable[list[Cue]]) -> range:
        """Append texts, and return the numbers of their words."""
        first = len(self.written)
        for cues in texts:
            self._add_text(cues)
        return range(first, len(self.written))

    def _add_text(self, cues: list[Cue]) -> None:
        for cue in cues:
            before = len(self.written)
            for sentence in split_sentences(self._words(cue.text)):
                self._add_sentence(sentence)
            count = len(self.written) - before
            start, end = np.array([cue.start, cue.end], float)  # NaN if it has none
            self._times.extend(np.linspace(start, end, count, endpoint=False).tolist())
            if count:
                self.written[-1] = self.written[-1].rstrip() + _joint(self.written[-1])
                weakest = Break.MARKED if cue.is_clip or cue.is_title else Break.COMMA
                self._breaks[-1] = max(self._breaks[-1], weakest)
                self._speakers.append((before, cue.speaker))
                if cue.is_title:
                    self._titles[before] = len(self.written)
        self._breaks[-1] = Break.MARKED

    def _words(self, text: str) -> Iterator[Word]:
        # An empty line may only be double spacing, so it counts as any other end of a line.
        marked = is_markdown(text := clean(text))
        document = read_prose(
            text if marked else re.sub(r"\n\s*", "\n", text), self.language, marked
        )
        return TextNormalizer(self.language, lambda unspoken: None).words(document)

    def _add_sentence(self, words: list[Word]) -> None:
        self._foreign.extend(foreign_names([word.text for word in words], self.language))
        for word, symbols in zip(words, self._pronounced(words), strict=True):
            if not word.written:
                self._breaks[-1] = Break.NEVER
            elif self.written and "\n" in self.written[-1] and not word.written[0].islower():
                self._breaks[-1] = max(self._breaks[-1], Break.COMMA)  # a heading, perhaps
            self.written.append(sys.intern(word.written))
            self.spoken.append(sys.intern(word.text))
            self._sounds.extend(self.symbols.setdefault(s, len(self.symbols)) for s in symbols)
            self._firsts.append(len(self._sounds))
            self._breaks.append(_break_after(word))

    def _pronounced(self, words: list[Word]) -> list[list[str]]:
        """Return each word's phones, without the tones that a spectral envelope does not show."""
        try:
            phones = transcribe(words, self.language).phones
        except TextError:
            return [self._pronounced([w])[0] for w in words] if words[1:] else [[UNSAYABLE]]
        sounds: list[list[str]] = [[] for _ in words]
        for phone in phones:
            if phone.word != NO_WORD:
                sounds[phone.word].append(phone.symbol.removesuffix(tone_of(phone.symbol)))
        return sounds

    @property
    def sounds(self) -> np.ndarray:
        """The `[phones]` of all words, as numbered in `symbols`."""
        return np.frombuffer(self._sounds, np.intc)

    @property
    def firsts(self) -> np.ndarray:
        """The `[words + 1]` places in `sounds` at which each word starts."""
        return np.frombuffer(self._firsts, np.intc)

    @property
    def breaks(self) -> np.ndarray:
        """The `[words + 1]` kinds of `Break` before each word."""
        return np.frombuffer(self._breaks, np.int8)

    @property
    def foreign(self) -> np.ndarray:
        """The `[words]` flags of foreign names, whose pronunciation is in doubt."""
        return np.frombuffer(self._foreign, np.bool_)

    def word_at(self, words: range, seconds: float) -> int | None:
        """Return roughly which of `words` is said at `seconds`, or None for an untimed text."""
        times = np.frombuffer(self._times, np.float32)[words.start : words.stop]
        if not words or np.isnan(times[0]):
            return None
        return words.start + int(np.abs(times - seconds).argmin())

    def body(self, words: range) -> range:
        """Return `words` without their title, unless they are nothing else."""
        return range(self._titles.get(words.start, words.start), words.stop) or words

    def speaker(self, word: int) -> str:
        return self._speakers[bisect_right(self._speakers, word, key=itemgetter(0)) - 1][1]

    def sounds_of(self, words: range) -> np.ndarray:
        return self.sounds[self.firsts[words.start] : self.firsts[words.stop]]

    def text(self, words: range) -> str:
        """Return `words` as they are written, on one line."""
        return " ".join("".join(self.written[words.start : words.stop]).split())

    def sentences(self, words: range) -> Iterable[range]:
        """Split `words` at the ends of sentences."""
        ends = np.flatnonzero(self.breaks[words.start + 1 : words.stop] >= Break.SENTENCE)
        edges = [words.start, *(ends + words.start + 1).tolist(), words.stop]
        return map(range, edges, edges[1:])


def _break_after(word: Word) -> Break:
    # A sentence that was cut for its length is given a full stop that the text lacks.
    if word.pause in SENTENCE_ENDS and not word.written.rstrip()[-1:].isalnum():
        return Break.SENTENCE
    return Break.COMMA if word.pause else Break.SPACE


def _joint(before: str) -> str:
    """Return what goes between two cues: a space, except in Chinese and Japanese."""
    name = unicodedata.name(before.rstrip()[-1:] or " ", "")
    return (
        "" if name.startswith(("CJK", "IDEOGRAPHIC", "FULLWIDTH", "HIRAGANA", "KATAKANA")) else " "
    )


def foreign_names(words: Sequence[str], language: str) -> list[bool]:
    """Flag the names in a sentence that a reader probably says otherwise than eSpeak NG does.

    In English, those are the names that are not common words. In other languages, they are names
    that are English words, have a foreign spelling, or stand beside such a name.
    """
    if language == CHARACTERS:
        return [False] * len(words)
    english = tagger.vocabulary()
    named = [
        len(word) >= _SHORTEST_NAME and word[0].isupper() and not word.isupper() for word in words
    ]
    known = [word.lower().removesuffix("'s") in english for word in words]
    if family(language) == "en":
        return [named[n] and not known[n] and n > 0 for n in range(len(words))]
    sure = [
        named[n] and ((known[n] and n > 0) or bool(_FOREIGN.search(word)))
        for n, word in enumerate(words)
    ]
    return [named[n] and any(sure[max(n - 1, 0) : n + 2]) for n in range(len(words))]
