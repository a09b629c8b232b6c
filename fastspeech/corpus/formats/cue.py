"""A span of a script's text, with its times and speaker where the file gives them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import attrgetter


@dataclass(frozen=True)
class Cue:
    """One subtitle, label or interval, or else a whole prose text or its title."""

    text: str
    start: float | None = None  # seconds
    end: float | None = None
    speaker: str = ""
    is_clip: bool = False  # whether the user marked its ends as places to cut
    is_title: bool = False


def marked_as_clips(cues: Iterable[Cue]) -> list[Cue]:
    """Return timed cues in order, each marked as a clip unless most are single words."""
    spoken = sorted(
        (cue for cue in cues if cue.text), key=attrgetter("start", "end", "text", "speaker")
    )
    phrases = sum(
        " " in cue.text.strip() or (cue.end or 0) - (cue.start or 0) > 1 for cue in spoken
    )
    return [replace(cue, is_clip=2 * phrases > len(spoken)) for cue in spoken]
