"""Turning written text into the words to say, each with the pause that follows it."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from fastspeech.common.languages import family
from fastspeech.text import writing_systems
from fastspeech.text.alphabet import Alphabet
from fastspeech.text.cleaning import clean, plain_punctuation
from fastspeech.text.document import EDGE, WITHOUT_MARKS, Document, Reading, Style
from fastspeech.text.g2p import diacritics
from fastspeech.text.g2p.ipa import possessive, split_long_ipa
from fastspeech.text.languages import CHARACTERS
from fastspeech.text.lexicon import Lexicon
from fastspeech.text.markup.markdown import is_markdown
from fastspeech.text.markup.parsing import read_prose
from fastspeech.text.normalization import rules_for
from fastspeech.text.pauses import SENTENCE_ENDS, ends_paragraph, pause_for

log = logging.getLogger(__name__)

MAX_WORD_LENGTH = 40  # eSpeak NG cuts very long words short, so they are spoken in pieces
# Attention costs the square of a sentence's length.
MAX_SENTENCE_WORDS = 50
MAX_SENTENCE_LETTERS = 500
_FIRST_CHUNK_WORDS = 14
_DEFAULT_STYLE = Style()

_VISIBLE = re.compile(r"[^\s\x01-\x03]")
_POSSESSIVE = re.compile(rf"{EDGE}?'s\b")
_OPENING_PUNCTUATION = re.compile(r"(?<=[\s\x01\x02])[^\s\x01\x02]*\Z|[(\[“«¿¡「『（《]*\Z")


@dataclass(frozen=True)
class Word:
    """One word to say, after text normalisation."""

    text: str
    pause: str = ""  # what follows the word: "", ",", ".", "?" or "!"
    # The source text, with punctuation and spaces. Of the words for "$4", the first holds it all.
    written: str = field(default="", compare=False)
    ipa: str = ""  # a pronunciation that overrides eSpeak NG's
    style: Style = _DEFAULT_STYLE
    ends_paragraph: bool = False
    silence_before: float | None = None  # seconds, in place of the usual pause
    silence_after: float | None = None
    layout_pause: float | None = None  # seconds at the usual pace, at a heading or a scene's end
    chapter: str | None = None  # the title of one that starts with this word


@dataclass(frozen=True)
class TextNormalizer:
    """The text normaliser, which turns a document into words by its markup, a lexicon and rules."""

    language: str
    left_out: Callable[[str], object]  # called with any text that cannot be spoken
    lexicon: Lexicon | None = None
    alphabet: Alphabet | None = None
    notice: Callable[[str], object] = log.warning

    def words(self, document: Document) -> Iterator[Word]:
        """Yield the document's words, reading only one span ahead of the caller."""
        text = plain_punctuation(document.text)
        spans = self._spans(document, text)
        span = next(spans, None)
        shown = 0  # the end of the text that earlier words hold as `written`
        before = document.silence_in(0, span[0]) if span else None
        chapter = document.chapter_in(0, span[0]) if span else None
        while span:
            (start, reading, words), span = span, next(spans, None)
            stop = span[0] if span else len(text)
            gap = text[reading.end : stop].replace(EDGE, "")
            after = document.silence_in(reading.end, stop)
            # An opening quote or bracket is shown with the word after it.
            opening = _OPENING_PUNCTUATION.search(document.text, max(reading.end, stop - 8), stop)
            upto = opening.start() if span and opening else stop
            written = document.text[shown:upto].translate(WITHOUT_MARKS)
            style, (*earlier, last) = document.style_at(start), words
            for word in earlier:
                yield replace(
                    word, written=written, style=style, silence_before=before, chapter=chapter
                )
                written, before, chapter = "", None, None
            is_last = bool(span) and ends_paragraph(gap)  # in its paragraph
            yield Word(
                last.text,
                pause_for(gap, reading.dot, text[stop : stop + 48]),
                written,
                last.ipa,
                style,
                ends_paragraph=is_last,
                silence_before=before,
                silence_after=after,
                layout_pause=document.pause_in(reading.end, stop) if is_last else None,
                chapter=chapter,
            )
            chapter = document.chapter_in(start + 1, stop) if document.chapters else None
            shown, before = upto, None if after is None else 0.0

    def _spans(self, document: Document, text: str) -> Iterator[tuple[int, Reading, list[Word]]]:
        """Yield the start, the reading and the words of each span that is read as a whole."""
        classes, place = writing_systems.character_classes(text, self.language), 0
        pattern = writing_systems.word_pattern(self.language)
        while visible := _VISIBLE.search(text, place):
            start = visible.start()
            reading = self._user_reading(document, text, start) or self._rule_reading(text, start)
            if reading:
                words = self._expand(reading)
            elif word := pattern.match(classes, start):
                reading = Reading(word.end(), text[start : word.end()])
                words = [Word(piece) for piece in self._pronounceable_pieces(reading.text)]
            else:
                if not writing_systems.is_silent(text[start]):
                    self.left_out(text[start])
                place = start + 1
                continue
            if words:
                yield start, reading, words
            place = reading.end

    def _user_reading(self, document: Document, text: str, start: int) -> Reading | None:
        """Return the reading that markup or the lexicon gives at `start`, with any possessive."""
        reading = document.readings.get(start)
        if self.lexicon and not reading:
            reading = self.lexicon.read(text, start)
        if reading and (ending := _POSSESSIVE.match(text, reading.end)):
            ipa = reading.ipa and possessive(reading.ipa)
            return replace(reading, end=ending.end(), text=reading.text + "'s", ipa=ipa)
        return reading

    def _rule_reading(self, text: str, start: int) -> Reading | None:
        for rule in rules_for(self.language):
            match = rule.pattern.match(text, start)
            if match and (reading := rule.read(match, self.language)):
                return reading
        return None

    def _expand(self, reading: Reading) -> list[Word]:
        if reading.ipa and self.language == CHARACTERS:  # its letters are its sounds
            reading = Reading(reading.end, reading.ipa, raw=True)
        if reading.ipa:
            return [Word(reading.text, ipa=piece) for piece in split_long_ipa(reading.ipa)]
        if reading.raw:
            return list(replace(self, lexicon=None).words(Document(reading.text)))
        english = family(self.language) == "en"
        return [
            Word(
                piece,
                pause="," if word.endswith(",") else "",
                ipa="ˈeɪ" if english and piece == "A" else "",  # eSpeak NG would say the article
            )
            for word in reading.text.split()
            for piece in self._pronounceable_pieces(word.removesuffix(","))
        ]

    def _pronounceable_pieces(self, word: str) -> Iterator[str]:
        """Yield a word in pieces of a safe length, and report those that cannot be spoken."""
        start = 0
        while start < len(word):
            end = start + MAX_WORD_LENGTH
            if end < len(word) and unicodedata.category(word[end])[0] == "M":
                end -= 1  # a mark stays with its letter
            piece = word[start:end]
            if not writing_systems.can_say(piece, self.language):
                self.left_out(piece)
            elif piece := self.alphabet.restrict(piece, self.left_out) if self.alphabet else piece:
                if diacritics.ignores_stress(piece, self.language):
                    self.notice(
                        f"The accent in {piece!r} does not move its stress in {self.language}. "
                        "A lexicon can give its sounds in IPA."
                    )
                yield piece
            start = end


def split_words(text: str, language: str) -> tuple[list[Word], str]:
    """Return the words to say for plain text or Markdown, and the unspeakable characters."""
    unspoken: list[str] = []
    document = read_prose(text := clean(text), language, is_markdown(text))
    words = list(TextNormalizer(language, unspoken.append).words(document))
    return words, "".join(dict.fromkeys("".join(unspoken)))


def split_sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    """Group words into sentences, of one speaker each. One that runs on is split."""
    sentence: list[Word] = []
    for count, word in enumerate(words):
        if sentence and word.style.speaker != sentence[-1].style.speaker:
            yield sentence
            sentence = []
        letters = sum(max(len(earlier.text), len(earlier.ipa)) for earlier in sentence)
        if len(sentence) == MAX_SENTENCE_WORDS or letters > MAX_SENTENCE_LETTERS:
            # With no comma, any cut is as good, and a short opening starts a stream sooner.
            opening = count == len(sentence) and not any(earlier.pause for earlier in sentence)
            cut = best_split([*sentence, word][: _FIRST_CHUNK_WORDS + 1 if opening else None])
            yield sentence[:cut]
            sentence = sentence[cut:]
        sentence.append(word)
        if word.pause in SENTENCE_ENDS:
            yield sentence
            sentence = []
    if sentence:
        yield [*sentence[:-1], replace(sentence[-1], pause=sentence[-1].pause or ".")]


def best_split(words: list[Word]) -> int:
    """Return where to split: after the last comma, or else not within the words of one number."""
    return max(range(1, len(words)), key=lambda i: (words[i - 1].pause, bool(words[i].written), i))
