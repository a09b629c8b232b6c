"""The unit that every reader of a script gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cue:
    """A whole prose text, or one cue of a text with times."""

    text: str
    start: float | None = None  # seconds
    end: float | None = None
    speaker: str = ""
    is_clip: bool = False  # whether the user marked its ends as places to cut
    is_title: bool = False
