"""The audio files of a split: cutting them, and telling which the user has edited since."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from fastspeech.audio import decoding, write_wav
from fastspeech.common import files, ownership
from fastspeech.segmentation.excerpts import excerpts
from fastspeech.segmentation.records import Piece


def write_audio(folder: Path, pieces: Sequence[Piece]) -> None:
    """Cut each piece from its recording, and record the file as ours."""
    by_source = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: piece.start or 0.0):
        by_source[Path(piece.source)].append(piece)
    with tqdm(total=len(pieces), desc="Writing clips", unit="file") as progress:
        for source, own in by_source.items():
            rate = decoding.probe(source).sample_rate
            spans = [(piece.start or 0.0, piece.end or 0.0) for piece in own]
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


def edited(folder: Path, pieces: Sequence[Piece], paths: Mapping[str, str]) -> list[Piece]:
    """Return the pieces whose files are not as they were cut. `paths` has recordings by digest."""

    def unknown(pieces: Sequence[Piece]) -> list[Piece]:
        return [own for own in pieces if own.file and not ownership.may_replace(folder / own.file)]

    # The record lacks what another machine or an earlier release cut, until it is cut again here.
    doubtful = unknown(pieces)
    if again := [replace(p, source=paths[p.digest]) for p in doubtful if p.digest in paths]:
        with files.scratch(folder) as partial:
            write_audio(partial, again)
    return unknown(doubtful)
