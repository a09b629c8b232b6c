"""What becomes of each row of a corpus: a clip, or a skip with its reason."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fastspeech.audio import Segment
from fastspeech.errors import FORBIDDEN, CorpusError

DEFAULT_SPEAKER = "default"  # of recordings that name none
OWN_SPEAKER = "me"  # of those recordings, in a voice whose default speaker is someone else
_EXAMPLES = 3
_MIN_CLIPS_TO_JUDGE = 5
_MAX_SPEAKERS_A_CLIP = 0.75


@dataclass(frozen=True)
class Skip:
    """A row of a corpus that cannot be used, and why."""

    line: int  # 0 in a layout with no metadata file
    id: str
    reason: str  # a few words, the same for every clip with this fault
    detail: str
    text: str = ""  # this and the speaker are empty where the row does not give them
    speaker: str = ""
    source: str = ""  # the file that holds the row, in a corpus with several


@dataclass(frozen=True)
class Clip:
    """A row of a corpus: a recording, or a segment of one, with its transcript and speaker."""

    id: str
    audio: Path
    text: str
    speaker: str
    line: int  # 0 in a layout with no metadata file
    segment: Segment | None = None  # if the clip is only part of `audio`
    source: str = ""  # the file that holds the row, in a corpus with several

    def skip(self, reason: str, detail: str) -> Skip:
        return Skip(self.line, self.id, reason, detail, self.text, self.speaker, self.source)


def nearly_all_differ(speakers: Sequence[str]) -> bool:
    """Return whether nearly every clip has a speaker of its own, which suggests a wrong column."""
    count = len(speakers)
    return count >= _MIN_CLIPS_TO_JUDGE and len(set(speakers)) > _MAX_SPEAKERS_A_CLIP * count


def describe_skips(skips: Sequence[Skip], source: str) -> str:
    """Return the count of skips for each reason, with the first few cases, as indented lines."""
    by_reason = defaultdict(list)
    for skip in sorted(skips, key=lambda skip: (skip.source, skip.line)):
        by_reason[skip.reason].append(skip)
    lines = []
    for reason, cases in by_reason.items():
        lines.append(f"  {reason}: {len(cases)}")
        for skip in cases[:_EXAMPLES]:
            place = f"{skip.source or source}, line {skip.line}, " if skip.line else ""
            lines.append(f'    {place}"{skip.id}": {skip.detail}.')
        if len(cases) > _EXAMPLES:
            lines.append(f"    and {len(cases) - _EXAMPLES} more")
    return "\n".join(lines)


def require_most_usable(usable: int, skips: Sequence[Skip], source: str) -> None:
    """Raise `CorpusError` if most rows are skipped.

    The cause is then one mistake, and training on the rest would hide it.
    """
    if len(skips) > usable:
        raise CorpusError(
            f"{len(skips)} of the {usable + len(skips)} rows in {source} are unusable. "
            f"Put these right, or remove their rows:\n{describe_skips(skips, source)}"
        )


def require_readable(skips: Sequence[Skip], source: str) -> None:
    """Raise `CorpusError` if a file was skipped for lack of permission.

    Such a file is probably whole, and leaving it out would change the corpus.
    """
    if forbidden := [skip for skip in skips if skip.reason == FORBIDDEN]:
        raise CorpusError(
            "Some of this corpus's files may not be read. Check their permissions:\n"
            f"{describe_skips(forbidden, source)}"
        )
