"""Splitting a text that arrives in chunks, as from a chat model, into its finished sentences.

The front end reads all the text so far, so it alone decides the words and where sentences end.
This module only decides which of those sentences no later chunk can change.
"""

import logging
import re
from collections import Counter
from difflib import SequenceMatcher
from html import escape
from itertools import accumulate
from typing import NamedTuple

from fastspeech.common.notices import counting, notify
from fastspeech.text.cleaning import clean, plain_punctuation
from fastspeech.text.document import Dot
from fastspeech.text.lexicon import Lexicon
from fastspeech.text.markup.parsing import detect_format, read_document
from fastspeech.text.pauses import SENTENCE_ENDS, pause_for
from fastspeech.text.words import TextNormalizer, Word

log = logging.getLogger(__name__)

# What must follow a sentence. One whole word tells "No. 5" from "No. It is not", and a script with
# no spaces needs one letter. A few words settle "3. bis 5. Mai" and '"Is it far?" Mr. Lee asked.'
_NEXT_WORD = re.compile(r"\W*\w\S*\s")
_NEXT_LETTER = re.compile(r"\W*\w")
_NEXT_FEW_WORDS = re.compile(r"(?:\S+\s+){6}|[\s\S]{48}")
_UNSPACED_END = re.compile(r"[。！？]\W*\Z")
_QUOTED_END = re.compile(r"[?!][. ]*[^\w\s.?!]\W*\Z")
# Markup that is still in the text was not closed, and may be closed until its paragraph ends.
_OPEN_MARKUP = re.compile(r"[`\[|]|~~|\*[^\s\d]|(?<!\w)_\S|<[!/A-Za-z]|\$[A-Za-z\\($]")
# The first item of a list is read as one only when the second has come.
_LONE_ITEM = re.compile(r"(?m)^ *(?:\d{1,3}|[A-Za-z]|[ivx]+|[IVX]+)\. ")
_LINK_BY_REFERENCE = "]["  # its target may be defined on the last line
_OPEN_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+) *\n(?![\s\S]*\n(?:\1|\.\.\.) *\n)")
_LOOKBACK = 16  # characters; a mark further back is not worth reading the whole text again
# Each reading is of the whole text. Past a minute of speech, which is by then waiting to be played,
# the text must grow by a share between readings, or their cost would be the square of its length.
_EAGER_CHARACTERS = 1000
_GROWTH = 0.05


class MarkedText(NamedTuple):
    """A text for a voice to speak, with its `text_format`."""

    text: str
    text_format: str


class SentenceSplitter:
    """A splitter that is fed a text in chunks, and returns each sentence once it is finished.

    Spoken one by one, the sentences give the words of the whole text. SSML is returned whole by
    `finish`, since it cannot be parsed until its tags are closed.
    """

    def __init__(
        self, language: str, lexicon: Lexicon | None = None, text_format: str = "auto"
    ) -> None:
        self._normalizer = TextNormalizer(language, _ignore, lexicon, notice=_ignore)
        self._text_format, self._text = text_format, ""
        self._returned: list[Word] = []
        self._waiting = False  # whether a sentence may have ended that has not been returned
        self._next_reading = 0.0  # the length of text that is worth reading again

    def feed(self, chunk: str) -> list[MarkedText]:
        """Add a chunk, which may stop anywhere, and return the sentences that it finishes."""
        self._text += chunk
        recent = plain_punctuation(clean(self._text[-len(chunk) - _LOOKBACK :]))
        self._waiting |= "\n" in recent or "<" in recent or _has_end_mark(recent)
        length = len(self._text)
        if not self._waiting or length < self._next_reading or _OPEN_FRONT_MATTER.match(self._text):
            return []
        self._next_reading = length + _GROWTH * (length - _EAGER_CHARACTERS)
        with counting(Counter()):  # `finish` gives the notices, once
            text_format = self._format()
            if text_format == "ssml":
                return []
            words = self._read(self._text, text_format)
            start = self._first_unreturned(words)
            stop = self._settled(words, start, text_format)
            self._waiting = any(word.pause in SENTENCE_ENDS for word in words[stop:-1])
            return self._take(words, start, stop)

    def finish(self) -> list[MarkedText]:
        """End the text, and return all of it that has not been returned."""
        if not self._returned:
            return [MarkedText(self._text, self._text_format)] if self._text.strip() else []
        if self._text_format == "auto" and detect_format(clean(self._text)) == "ssml":
            message = "SSML tags came after speech began, so they are text. Start with <speak>."
            notify(log, "late SSML", message)
        words = self._read(self._text, self._format())
        start = self._first_unreturned(words)
        if _said(words[:start]) != _said(self._returned):
            message = "Later text changed how earlier text reads, after that had been spoken."
            notify(log, "text spoken early", message)
        with counting(Counter()):
            return self._take(words, start, len(words))

    def _format(self) -> str:
        if self._text_format != "auto":
            return self._text_format
        text = clean(self._text)
        detected = detect_format(text)
        if self._returned:
            return "markdown" if detected == "ssml" else detected
        return "ssml" if text.lstrip().startswith(("<speak", "<?xml")) else detected

    def _read(self, text: str, text_format: str) -> list[Word]:
        document = read_document(text, self._normalizer.language, lambda speaker: 1.0, text_format)
        return list(self._normalizer.words(document))

    def _first_unreturned(self, words: list[Word]) -> int:
        """Return the index after the words that were returned, even if they now read otherwise."""
        before, now = ([word.text for word in each] for each in (self._returned, words))
        if now[: len(before)] == before:
            return len(before)
        *matches, _ = SequenceMatcher(None, before, now, autojunk=False).get_matching_blocks()
        return matches[-1].b + matches[-1].size if matches else 0

    def _settled(self, words: list[Word], start: int, text_format: str) -> int:
        """Return the index after the last sentence that no later text can change."""
        limit, may_be_markdown = len(words) - 1, self._text_format != "plain"
        if may_be_markdown and text_format == "plain":  # later text may show that it is Markdown
            pairs = zip(_said(words), _said(self._read(self._text, "markdown")), strict=False)
            limit = next((i for i, (one, other) in enumerate(pairs) if one != other), limit)
        written = plain_punctuation("".join(word.written for word in words))
        written += " " if self._text[-1:].isspace() else ""  # Markdown drops it
        offsets = [0, *accumulate(len(word.written) for word in words)]
        paragraphs = [offsets[i + 1] for i, word in enumerate(words) if word.ends_paragraph]
        # Only the last paragraph is open, and the next one shows whether a list goes on.
        last = max((place for place in paragraphs if _lookahead(written, place)), default=0)
        stop = start
        for index in range(start, limit):
            if words[index].pause not in SENTENCE_ENDS:
                continue
            opening, end = offsets[stop], offsets[index + 1]
            ahead = _lookahead(written, end)
            if ahead is None or (may_be_markdown and _LINK_BY_REFERENCE in written[opening:end]):
                break
            if end > last and (
                _LONE_ITEM.search(written, max(opening, last), end)
                or (may_be_markdown and _OPEN_MARKUP.search(written, max(opening, last), ahead))
            ):
                break
            stop = index + 1
        return stop

    def _take(self, words: list[Word], start: int, stop: int) -> list[MarkedText]:
        sentences, sentence = [], []
        for index in range(start, stop):
            sentence.append(words[index])
            if words[index].pause in SENTENCE_ENDS or index == stop - 1:
                sentences.append(MarkedText(self._as_ssml(sentence), "ssml"))
                sentence = []
        self._returned += words[start:stop]
        return sentences

    def _as_ssml(self, sentence: list[Word]) -> str:
        """Return a sentence as written, or spelt out if it reads otherwise away from its place."""
        written = _ssml(sentence, [escape(word.written) for word in sentence])
        if _said(self._read(written, "ssml"), ends=True) == _said(sentence, ends=True):
            return written
        return _ssml(sentence, [_spelt_out(word) for word in sentence])


def _lookahead(written: str, end: int) -> int | None:
    """Return the end of the text that settles a sentence's end, or None if it has yet to come."""
    gap = written[max(end - 8, 0) : end]
    if not (
        word := (_NEXT_LETTER if _UNSPACED_END.search(gap) else _NEXT_WORD).match(written, end)
    ):
        return None
    first = next(character for character in word[0] if character.isalnum() or character == "_")
    if first.islower() or first.isdigit() or _QUOTED_END.search(gap):
        word = _NEXT_FEW_WORDS.match(written, end)
    return word.end() if word else None


def _has_end_mark(text: str) -> bool:
    return any(pause_for(mark, Dot.ALWAYS, "") in SENTENCE_ENDS for mark in set(text))


def _said(words: list[Word], ends: bool = False) -> list[tuple[str, str, str]]:
    """Return how words sound. If they end a sentence, no last pause is the same as a full stop."""
    said = [(word.text, word.ipa, word.pause) for word in words]
    if ends and said:
        said[-1] = (*said[-1][:2], said[-1][2] or ".")
    return said


def _spelt_out(word: Word) -> str:
    """Return SSML for a word and its pause, which no rule reads together with its neighbours."""
    text = escape(word.text)
    if word.ipa:
        return f'<phoneme ph="{escape(word.ipa)}">{text}</phoneme>{word.pause} '
    return f'<sub alias="{text}">{text}</sub>{word.pause} '


def _ssml(words: list[Word], texts: list[str]) -> str:
    """Join each word's SSML into a document, with the emphasis that Markdown gave it."""
    tagged = (
        f"<emphasis>{text}</emphasis>" if word.style.prominent and text else text
        for word, text in zip(words, texts, strict=True)
    )
    # XML refuses these two, which a voice cannot say either.
    return re.sub("[\ufffe\uffff]", "\ufffd", f"<speak>{''.join(tagged)}</speak>")


def _ignore(_: str) -> None:
    """Drop a notice about a word, which the voice gives again when it speaks the sentence."""
