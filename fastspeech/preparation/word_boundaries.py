"""Word boundaries from another aligner's TextGrids, for `data.alignments`.

Only the tier `words` or `<speaker> - words` is read. Its boundaries are kept to the nearest frame,
unless a word is too short for its phones. The built-in aligner places its own phones within them,
so that the voice can still speak any text.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from fastspeech.corpus.clips import Clip
from fastspeech.corpus.formats.textgrid import SILENCES, UNKNOWN, WORD_TIER, parse_tiers
from fastspeech.corpus.layouts.audio_index import FileIndex
from fastspeech.corpus.limits import read_text
from fastspeech.errors import ConfigError, CorpusError, TextError
from fastspeech.text import Timing
from fastspeech.text.decoding import split_lines

_MAX_BYTES = 16_000_000
_OVERRUN_SECONDS = 0.1
_LEAST_AGREEMENT = 0.7


class UnusableGrid(Exception):
    """A TextGrid that cannot be followed. The message is a few words, the same for each fault."""


def find_grids(folder: Path, clips: Sequence[Clip]) -> dict[str, Path]:
    """Return the TextGrid of each clip that has one, by the clip's id."""
    remedy = "Set data.alignments to a folder with an <id>.TextGrid for each clip."
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder. {remedy}")
    index, claims = FileIndex(folder, (".textgrid",)), defaultdict(list)
    for clip in clips:
        found = index.find(clip.id, clip.speaker)
        if len(found) != 1:
            found = index.find(str(clip.audio.with_suffix("")), clip.speaker)
        if len(found) == 1:
            claims[found[0]].append(clip)
    grids = {}
    for path, claimants in claims.items():
        # Speakers who read the same prompts must not borrow one another's timings.
        contested = len({clip.audio for clip in claimants}) > 1
        for clip in claimants:
            if not contested or path.parent.name in (clip.speaker, clip.audio.parent.name):
                grids[clip.id] = path
    if clips and not grids:
        raise ConfigError(f"{folder} has no {clips[0].id}.TextGrid, nor any other clip's. {remedy}")
    return grids


def word_spans(
    path: Path | None, clip: Clip, words: Sequence[str], seconds: float, encoding: str | None = None
) -> np.ndarray:
    """Return the `[words, 2]` seconds between which each word is said. Raises `UnusableGrid`."""
    if path is None:
        raise UnusableGrid("no TextGrid")
    heard = _read_words(path, clip.speaker, encoding)
    if clip.segment and heard and heard[-1].end > seconds + _OVERRUN_SECONDS:
        start = clip.segment.start  # these times are the whole recording's
        shifted = (Timing(word.text, word.start - start, word.end - start) for word in heard)
        heard = [word for word in shifted if 0 <= (word.start + word.end) / 2 < seconds]
    if heard and heard[-1].end > seconds + _OVERRUN_SECONDS:
        raise UnusableGrid("TextGrid longer than its audio")
    return match_words(words, heard)


def _read_words(path: Path, speaker: str, encoding: str | None) -> list[Timing]:
    """Return the words of `speaker`'s tier, or else of all word tiers, in order of time."""
    try:
        text = "\n".join(split_lines(read_text(path, _MAX_BYTES, encoding)))
        tiers = parse_tiers(text, path)
    except (CorpusError, TextError) as error:
        raise UnusableGrid("unreadable TextGrid") from error
    by_speaker = {
        match[1]: [Timing(word.text.strip().lower(), word.start, word.end) for word in intervals]
        for name, intervals in tiers.items()
        if (match := WORD_TIER.fullmatch(name))
    }
    if not by_speaker:
        raise UnusableGrid("no words tier")
    words = by_speaker.get(speaker) or [word for tier in by_speaker.values() for word in tier]
    if not all(0 <= word.start <= word.end < np.inf for word in words):
        raise UnusableGrid("unreadable TextGrid")
    return sorted((word for word in words if word.text not in SILENCES), key=lambda w: w.start)


def _letters(word: str) -> str:
    return re.sub(r"[\W_]", "", word.casefold())


def match_words(words: Sequence[str], heard: Sequence[Timing]) -> np.ndarray:
    """Return `[words, 2]` seconds from `heard`. Words that it splits otherwise share a span."""
    ours = [_letters(word) for word in words]
    theirs = ["?" if word.text in UNKNOWN else _letters(word.text) for word in heard]
    groups: list[tuple[range, range]] = []  # of our words and theirs
    agreed = 0
    for equal, run in groupby(Levenshtein.opcodes(ours, theirs), lambda edit: edit.tag == "equal"):
        edits = list(run)
        left = range(edits[0].src_start, edits[-1].src_end)
        right = range(edits[0].dest_start, edits[-1].dest_end)
        written, said = "".join(ours[i] for i in left), "".join(theirs[i] for i in right)
        unknown = set(said) == {"?"}
        respelt = min(len(left), len(right)) <= 3 and re.search(r"[\d?]", written + said)
        if right and (unknown or respelt or fuzz.ratio(written, said) >= 70):
            agreed += len(left)
        if equal or (unknown and len(left) == len(right)):
            groups += [(range(a, a + 1), range(b, b + 1)) for a, b in zip(left, right, strict=True)]
        elif left or not unknown:  # an unknown sound with no word of ours is noise, so a pause
            groups.append((left, right))
    if not heard or agreed < _LEAST_AGREEMENT * len(words):
        raise UnusableGrid("TextGrid of other words")

    # Words that only one side has join the group before them, or at the start the one after.
    joined = groups[:1]
    for left, right in groups[1:]:
        before = joined[-1]
        if left and right and all(before):
            joined.append((left, right))
        else:
            joined[-1] = range(before[0].start, left.stop), range(before[1].start, right.stop)
    spans = [(heard[right[0]].start, heard[right[-1]].end) for _, right in joined]
    return np.repeat(spans, [len(left) for left, _ in joined], axis=0)
