"""Kaldi's data folders: `wav.scp` and `text`, and perhaps `utt2spk` and `segments`."""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fastspeech.audio import Segment
from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip
from fastspeech.corpus.layouts.audio_index import AudioIndex
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import SPLIT, Listing, listed_clip, read_lines, several_lists

log = logging.getLogger(__name__)

NAMES = ("wav.scp", "text", "utt2spk", "segments")
_PIPED = "wav.scp gives a command, and none is ever run. Put the recording's own path there"


def is_part(path: Path) -> bool:
    """Return whether `path` is one of the files of a Kaldi data folder."""
    return path.name in NAMES and all(path.with_name(name).is_file() for name in NAMES[:2])


def read(root: Path, hints: Hints) -> Listing | None:
    """Read the Kaldi folders at `root` or up to two levels down, or return None if there are none.

    `root` may also be one of such a folder's files.
    """
    root = root.parent if is_part(root) else root
    for depth in range(3):
        if found := list(filter(is_part, sorted(root.glob("[!.]*/" * depth + "wav.scp")))):
            break
    else:
        return None
    if len(found) > 1 and not all(SPLIT.search(path.parent.name) for path in found):
        raise several_lists(root, found)
    # Paths start from the recipe's folder, which holds data/train.
    index = AudioIndex(root, [*found[0].absolute().parents[:4], Path.cwd()])
    rows = (row for path in found for row in _clips(path.parent, root, index, hints))
    return Listing("Kaldi", rows)


def _entries(path: Path, hints: Hints) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, its key and the rest of it."""
    for number, line in enumerate(read_lines(path, hints) if path.exists() else (), start=1):
        if fields := line.split(maxsplit=1):
            yield number, fields[0], "".join(fields[1:]).strip()


def _clips(folder: Path, root: Path, index: AudioIndex, hints: Hints) -> Iterator[Clip | Skip]:
    recordings, speakers, segments = (
        {key: rest for _, key, rest in _entries(folder / name, hints)}
        for name in ("wav.scp", "utt2spk", "segments")
    )
    if speakers and all(key == speaker for key, speaker in speakers.items()):
        log.info(f"{folder / 'utt2spk'} names no speakers, only clips, so they are taken as one.")
        speakers = {}
    source, unwritten = str(folder.relative_to(root) / "text"), dict(segments or recordings)
    for line, name, text in _entries(folder / "text", hints):
        unwritten.pop(name, None)
        speaker = speakers.get(name) or DEFAULT_SPEAKER
        recording, *times = (segments.get(name, "") if segments else name).split() or [""]
        if (path := recordings.get(recording)) is None:
            lacking = "wav.scp" if recording else "segments"
            fault = "no audio", f"{lacking} has no line for it. Add one, or remove the row"
        elif path.endswith("|"):
            fault = "piped command", _PIPED
        elif segments and _segment(times) is None:
            fault = "unreadable row", "give its start and end in segments, in seconds"
        else:
            row = listed_clip(index, line, path, text, speaker)
            row = replace(row, id=re.sub(r"^\.|[/\\]", "_", name), source=source)
            yield replace(row, segment=_segment(times)) if isinstance(row, Clip) else row
            continue
        yield Skip(line, name, *fault, text, speaker, source)
    for name in unwritten:
        yield Skip(0, name, "no transcript", f"add a line for it to {source}", source=source)


def _segment(times: list[str]) -> Segment | None:
    """Return the segment between two times, or None if they are wrong. -1 is the file's end."""
    try:
        start, end = map(float, times[:2])
    except ValueError:
        return None
    if end == -1 and 0 <= start < math.inf:
        return Segment(start)
    return Segment(start, end - start) if 0 <= start < end < math.inf else None
