"""What a split finds, and its lines in segments.jsonl and left_out.jsonl."""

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
METADATA, SEGMENTS, LEFT_OUT = "metadata.csv", "segments.jsonl", "left_out.jsonl"
# Reasons for entries that have no audio
NOT_FOUND = "not found in the recording"
UNUSABLE = "unusable recording"
ENDS_EARLY = "ends before its text"


@dataclass(frozen=True)
class Cut:
    """A clip, or with a `reason` something left out. Unread text, for one, has no times."""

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
        """Its audio, within the split's folder."""
        if self.start is None:
            return ""
        return f"left_out/{self.id}.flac" if self.reason else f"wavs/{self.id}.wav"


def write_cuts(path: Path, cuts: Iterable[Cut]) -> None:
    write_text(path, (json_line(vars(cut)) for cut in cuts))


def read_pieces(path: Path) -> list[Cut]:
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
    """Each span's number, and its blocks of samples. Spans are seconds, in order and apart."""
    for number, own in groupby(_labelled(path, rate, spans), itemgetter(0)):
        yield number, map(itemgetter(1), own)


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
    """Cut each piece from its recording, and record the file as ours."""
    by_source = defaultdict(list)
    for cut in sorted(cuts, key=lambda cut: cut.start or 0.0):
        by_source[Path(cut.source)].append(cut)
    with tqdm(total=len(cuts), desc="Writing clips", unit="file") as progress:
        for source, own in by_source.items():
            rate = decoding.probe(source).sample_rate
            spans = [(cut.start or 0.0, cut.end or 0.0) for cut in own]
            for number, blocks in excerpts(source, rate, spans):
                (path := folder / own[number].file).parent.mkdir(exist_ok=True)
                if own[number].reason:  # it may be hours long
                    with path.open("wb") as raw, soundfile.SoundFile(raw, "w", rate, 1) as file:
                        for block in blocks:
                            file.write(block.clip(-1, 1))
                else:
                    write_wav(path, np.concatenate(list(blocks)), rate)
                ownership.record(path)
                progress.update()


def edited_cuts(folder: Path, cuts: Sequence[Cut], paths: Mapping[str, str]) -> list[Cut]:
    """Return the pieces whose files are not as they were cut. `paths` has recordings by digest."""

    def unknown(cuts: Sequence[Cut]) -> list[Cut]:
        return [own for own in cuts if own.file and not ownership.may_replace(folder / own.file)]

    # The record lacks what another machine or an earlier release cut, until it is cut again here.
    doubtful = unknown(cuts)
    if again := [replace(p, source=paths[p.digest]) for p in doubtful if p.digest in paths]:
        with files.scratch(folder) as partial:
            write_audio(partial, again)
    return unknown(doubtful)
