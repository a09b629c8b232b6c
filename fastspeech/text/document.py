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
    """How a word is said, on top of the controls of the whole text."""

    rate: float = 1.0
    pitch: float = 0.0  # semitones
    pitch_range: float = 1.0
    energy: float = 0.0  # decibels
    speaker: str | None = None


class Dot(Enum):
    """When a full stop after some text ends the sentence."""

    ALWAYS = auto()
    BEFORE_CAPITAL = auto()  # "etc."
    BEFORE_OPENER = auto()  # "U.S. Then", but not "U.S. Army"
    NEVER = auto()  # "Dr."


@dataclass(frozen=True)
class Reading:
    """What to say for the text from some place up to `end`."""

    end: int
    text: str  # words with spaces between them; a comma after one is a pause
    dot: Dot = Dot.ALWAYS
    ipa: str = ""  # if given, `text` is one word that sounds like this
    raw: bool = False  # `text` is from the user, and may itself hold numbers and punctuation


@dataclass
class Document:
    text: str
    styles: list[tuple[int, Style]] = field(default_factory=lambda: [(0, Style())])  # by start
    readings: dict[int, Reading] = field(default_factory=dict)  # by start
    breaks: dict[int, float] = field(default_factory=dict)  # the seconds of each BREAK, by place

    @property
    def length(self) -> int:
        """Of the text without its marks, which is what the words' written forms add up to."""
        return len(self.text) - self.text.count(EDGE)

    def style_at(self, place: int) -> Style:
        return self.styles[bisect_right(self.styles, place, key=lambda entry: entry[0]) - 1][1]

    def silence_in(self, start: int, end: int) -> float | None:
        """The seconds that the breaks here add up to, if there are any."""
        if BREAK not in self.text[start:end]:
            return None
        return sum(self.breaks.get(place, 0.0) for place in range(start, end))
