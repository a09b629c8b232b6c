"""What all the layouts' readers share: turning a row into a clip, and rows into a corpus."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fastspeech.audio import Segment
from fastspeech.common.listing import first_few
from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip
from fastspeech.corpus.layouts.audio_index import AUDIO_FOLDERS, AudioIndex
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.timed_transcripts import without_times
from fastspeech.corpus.limits import (
    MAX_LINE,
    MAX_METADATA_BYTES,
    MAX_ROWS,
    TOO_MANY_ROWS,
    read_text,
)
from fastspeech.errors import FORBIDDEN, CorpusError, TextError
from fastspeech.text.decoding import split_lines

_FENCE = re.compile(r"\s*(```|~~~)\w*\s*")
SPLIT = re.compile(r"(?<![a-z])(train(ing)?|dev|val|valid|validation|eval|test)(?![a-z])", re.I)


class Listing(NamedTuple):
    """The rows of a corpus, as a layout's reader returns them."""

    description: str  # of the layout, for the log
    rows: Iterator[Clip | Skip]
    file: Path | None = None  # the metadata file, if one alone lists the corpus


def several_lists(root: Path, found: Sequence[Path]) -> CorpusError:
    """Return the error for a folder with several lists of clips that do not belong together."""
    names = first_few([path.relative_to(root) for path in found], 8)
    return CorpusError(f"{root} has several lists of clips: {names}. Set data.path to one of them.")


def read_lines(path: Path, hints: Hints) -> list[str]:
    """Return the lines of a metadata file, with Markdown's code fences made blank."""
    text = read_text(path, MAX_METADATA_BYTES, hints.encoding)
    if max(text.count("\n"), text.count("\r")) > 2 * MAX_ROWS:  # blank lines are not rows
        raise CorpusError(f"{path} {TOO_MANY_ROWS}")
    return ["" if _FENCE.fullmatch(line) else line for line in split_lines(text)]


def names_a_speaker(folder: str) -> bool:
    """Return whether a folder's name may be a speaker's, unlike `wavs` or `train`."""
    region = re.fullmatch(r"dr[1-8]", folder, re.IGNORECASE)  # TIMIT groups its speakers by these
    return folder.lower() not in (*AUDIO_FOLDERS, "data") and not (region or SPLIT.match(folder))


def listed_clip(index: AudioIndex, line: int, name: str, text: str, speaker: str) -> Clip | Skip:
    """Return the clip for a row of a metadata file, which calls its recording `name`."""
    files, text = index.find(name, speaker), " ".join(text.split())
    speaker = speaker or DEFAULT_SPEAKER
    if len(files) == 1:
        return Clip(index.clip_id(files[0]), files[0], text, speaker, line)
    if files:
        fault = "ambiguous audio", f"both {files[0]} and {files[1]} fit. Give the full name"
    else:
        fault = "no audio", f"not found in {index.root}/. Add the file or remove the row"
    return Skip(line, name[:60], *fault, text, speaker)


def paired_clip(
    name: str, audio: Path | None, text: Path | None, speaker: str, hints: Hints
) -> Clip | Skip:
    """Return the clip for a recording and its transcript's file, or a skip if either is absent."""
    if text is None:
        return Skip(0, name, "no transcript", f"add one for {audio}, or remove it", "", speaker)
    try:
        transcript = read_text(text, MAX_LINE, hints.encoding)
    except (CorpusError, TextError) as error:
        forbidden = isinstance(error.__cause__, PermissionError)
        reason = FORBIDDEN if forbidden else "unreadable transcript"
        return Skip(0, name, reason, str(error).rstrip("."), "", speaker)
    words = " ".join(transcript.split())
    if audio is None:
        return Skip(0, name, "no audio", f"add it for {text}, or remove that", words, speaker)
    return without_times(Clip(name, audio, words, speaker, 0), transcript)


def collect_clips(rows: Iterable[Clip | Skip], source: Path) -> tuple[list[Clip], list[Skip]]:
    """Return the clips, each with a distinct id, and skips that include empty and repeated rows."""
    clips: dict[tuple[str, str, Segment | None], Clip] = {}
    skips = []
    for count, row in enumerate(rows):
        if count == MAX_ROWS:
            raise CorpusError(f"{source} {TOO_MANY_ROWS}")
        if isinstance(row, Skip):
            skips.append(row)
        elif not row.text:
            skips.append(row.skip("empty text", "add the transcript or remove the row"))
        elif (first := clips.setdefault(_identity(row), row)) is not row:
            place = f"{first.source} line {first.line}".strip() if first.line else first.audio
            skips.append(row.skip("repeated id", f"{place} has it too. Remove one of them"))
    return _with_distinct_ids(list(clips.values())), skips


def _identity(clip: Clip) -> tuple[str, str, Segment | None]:
    return str(clip.audio).removesuffix(clip.audio.suffix), clip.id, clip.segment


def _with_distinct_ids(clips: list[Clip]) -> list[Clip]:
    """Tell clips with one id apart, by as many of their folders as it takes."""
    places = defaultdict(list)
    for place, clip in enumerate(clips):
        places[clip.id].append(place)
    taken = set(places)
    for name, shared in places.items():
        if len(shared) > 1:
            stem = name.rpartition("/")[2]
            folders = [[p for p in clips[i].audio.parts[:-1] if p.strip("./")] for i in shared]
            for depth in range(1, max(map(len, folders)) + 1):
                ids = ["/".join([*parts[-depth:], stem]) for parts in folders]
                if len(set(ids) - taken) == len(ids):
                    break
            else:
                ids = [f"{name}-line-{clips[place].line or place}" for place in shared]
            taken.update(ids)
            for place, distinct in zip(shared, ids, strict=True):
                clips[place] = replace(clips[place], id=distinct)
    return clips
