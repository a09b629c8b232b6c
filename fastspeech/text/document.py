"""A text to speak, with what its markup says about places in it."""

from bisect import bisect_right
from dataclasses import dataclass, field
from enum import Enum, auto

# Marks in a document's text. Cleaned text has no control characters, and no rule reads across one.
SENTENCE = "\x01"  # ends a sentence
BREAK = "\x02"  # a silence, whose length is in `Document.breaks`
EDGE = "\x03"  # ends a word, and takes no room
WITHOUT_MARKS = str.maketrans({SENTENCE: " ", BREAK: " ", EDGE: None})


@dataclass(frozen=True)
class Style:
    """A word's prosody and speaker from markup, applied on top of the whole text's options."""

    rate: float = 1.0
    pitch: float = 0.0  # semitones
    pitch_range: float = 1.0
    energy: float = 0.0  # decibels
    speaker: str | None = None
    prominent: bool = False


class Dot(Enum):
    """The condition under which a full stop after a reading ends the sentence."""

    ALWAYS = auto()
    BEFORE_CAPITAL = auto()  # "etc."
    BEFORE_OPENER = auto()  # "U.S. Then", but not "U.S. Army"
    NEVER = auto()  # "Dr."


@dataclass(frozen=True)
class Reading:
    """The spoken form of a span of text, which stops at the offset `end`."""

    end: int
    text: str  # words with spaces between them; a comma after one is a pause
    dot: Dot = Dot.ALWAYS
    ipa: str = ""  # if given, `text` is one word that sounds like this
    raw: bool = False  # `text` is from the user, and may itself hold numbers and punctuation


@dataclass
class Document:
    """Cleaned text, with the styles, readings and breaks that markup sets at its offsets."""

    text: str
    styles: list[tuple[int, Style]] = field(default_factory=lambda: [(0, Style())])  # by start
    readings: dict[int, Reading] = field(default_factory=dict)  # by start
    breaks: dict[int, float] = field(default_factory=dict)  # the seconds of each BREAK, by place
    # The seconds at each heading and scene break, by place. Unlike breaks, they follow the pace.
    pauses: dict[int, float] = field(default_factory=dict)
    chapters: dict[int, str] = field(default_factory=dict)  # the title of each, by start

    @property
    def length(self) -> int:
        """Return the length of the text as shown, which the words' `written` forms add up to."""
        return len(self.text) - self.text.count(EDGE)

    def style_at(self, place: int) -> Style:
        return self.styles[bisect_right(self.styles, place, key=lambda entry: entry[0]) - 1][1]

    def silence_in(self, start: int, end: int) -> float | None:
        """Return the total seconds of the breaks in this span, or None if it has no break."""
        if BREAK not in self.text[start:end]:
            return None
        return sum(self.breaks.get(place, 0.0) for place in range(start, end))

    def pause_in(self, start: int, end: int) -> float | None:
        """Return the seconds of the longest pause from `start` to `end`, or None if it has none."""
        return max(filter(None, map(self.pauses.get, range(start, end + 1))), default=None)

    def chapter_in(self, start: int, end: int) -> str | None:
        """Return the title of the last chapter that starts from `start` to `end`, or None."""
        return next(filter(None, map(self.chapters.get, range(end, start - 1, -1))), None)
