"""A split's cuts on disk: their lines in segments.jsonl and left_out.jsonl, and their audio."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from fastspeech.audio import decoding, write_wav
from fastspeech.common import files, ownership
from fastspeech.errors import CorpusError
from fastspeech.pages.templates import json_line, write_text

SPLIT_VERSION = 1
METADATA = "metadata.csv"
SEGMENTS = "segments.jsonl"
LEFT_OUT = "left_out.jsonl"

# Reasons for entries that have no audio
NOT_FOUND = "not found in the recording"
UNUSABLE = "unusable recording"
ENDS_EARLY = "ends before its text"


@dataclass(frozen=True)
class Cut:
    """A span of a recording with its text: a clip, or with a `reason` something left out.

    A notice, or text that was not read, has no times.
    """

    id: str
    source: str
    start: float | None  # seconds
    end: float | None
    text: str
    speaker: str = ""
    reason: str = ""
    corrected: bool = False  # by the user
    digest: str = ""  # of the recording's file
    version: int = SPLIT_VERSION

    @property
    def seconds(self) -> float:
        return (self.end or 0.0) - (self.start or 0.0)

    @property
    def file(self) -> str:
        """The path of the cut's audio within the split's folder, or "" if it has none."""
        if self.start is None:
            return ""
        return f"left_out/{self.id}.flac" if self.reason else f"wavs/{self.id}.wav"


def write_cuts(path: Path, cuts: Iterable[Cut]) -> None:
    write_text(path, (json_line(vars(cut)) for cut in cuts))


def read_cuts(path: Path) -> list[Cut]:
    """Read segments.jsonl or left_out.jsonl. Raises `CorpusError` if it is damaged or too new."""
    remedy = "Set out to a new folder."
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        if any(row["version"] > SPLIT_VERSION for row in rows):
            raise CorpusError(f"A later release wrote {path}. Upgrade fastspeech. {remedy}")
        cuts = [Cut(**{field.name: row[field.name] for field in fields(Cut)}) for row in rows]
        if any(Path(cut.id).name != cut.id for cut in cuts):
            raise ValueError("an id is a path")
    except (ValueError, TypeError, KeyError) as error:
        raise CorpusError(f"{path} is damaged, or is another program's. {remedy}") from error
    return cuts


def excerpts(
    path: Path, rate: int, spans: Sequence[tuple[float, float]]
) -> Iterator[tuple[int, Iterator[np.ndarray]]]:
    """Yield each span's number and its blocks of samples, in one pass through the recording.

    Spans are in seconds, in order, and do not overlap.
    """
    for number, group in groupby(_labelled(path, rate, spans), itemgetter(0)):
        yield number, map(itemgetter(1), group)


def _labelled(
    path: Path, rate: int, spans: Sequence[tuple[float, float]]
) -> Iterator[tuple[int, np.ndarray]]:
    edges, passed = np.rint(np.reshape(spans, (-1, 2)) * rate).astype(np.int64), 0
    for block in decoding.blocks(path, rate) if spans else ():
        first = int(np.searchsorted(edges[:, 1], passed, side="right"))
        for number in range(first, np.searchsorted(edges[:, 0], passed + len(block))):
            start, end = edges[number] - passed
            yield number, block[max(start, 0) : end]
        passed += len(block)


def write_audio(folder: Path, cuts: Sequence[Cut]) -> None:
    """Write each cut's audio under `folder`, and record the file as ours."""
    by_source = defaultdict(list)
    for cut in sorted(cuts, key=lambda cut: cut.start or 0.0):
        by_source[Path(cut.source)].append(cut)
    with tqdm(total=len(cuts), desc="Writing clips", unit="file") as progress:
        for source, group in by_source.items():
            rate = decoding.probe(source).sample_rate
            spans = [(cut.start or 0.0, cut.end or 0.0) for cut in group]
            for number, blocks in excerpts(source, rate, spans):
                (path := folder / group[number].file).parent.mkdir(exist_ok=True)
                if group[number].reason:  # it may be hours long
                    with path.open("wb") as raw, soundfile.SoundFile(raw, "w", rate, 1) as file:
                        for block in blocks:
                            file.write(block.clip(-1, 1))
                else:
                    write_wav(path, np.concatenate(list(blocks)), rate)
                ownership.record(path)
                progress.update()


def edited_cuts(folder: Path, cuts: Sequence[Cut], paths: Mapping[str, str]) -> list[Cut]:
    """Return the cuts whose audio is not as it was written. `paths` has recordings by digest."""

    def unknown(cuts: Sequence[Cut]) -> list[Cut]:
        return [cut for cut in cuts if cut.file and not ownership.may_replace(folder / cut.file)]

    # The record lacks what another machine or an earlier release cut, until it is cut again here.
    doubtful = unknown(cuts)
    if again := [replace(p, source=paths[p.digest]) for p in doubtful if p.digest in paths]:
        with files.scratch(folder) as partial:
            write_audio(partial, again)
    return unknown(doubtful)
