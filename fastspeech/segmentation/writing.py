"""A split's folder: an ordinary corpus, the audio that was left out, and a report."""

import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fastspeech import pages
from fastspeech.common import files, ownership
from fastspeech.errors import ConfigError
from fastspeech.segmentation.clip_audio import write_audio
from fastspeech.segmentation.corrections import Earlier, has_speakers, row_of
from fastspeech.segmentation.records import (
    LEFT_OUT,
    METADATA,
    NOT_FOUND,
    SEGMENTS,
    Piece,
    read_pieces,
    write_pieces,
)
from fastspeech.segmentation.sources import Source
from fastspeech.segmentation.splitter import ENDS_EARLY, UNUSABLE

log = logging.getLogger(__name__)

_NAMED = 5
_LISTS = (SEGMENTS, LEFT_OUT, METADATA, pages.REPORT_NAME)


def require_free(folder: Path) -> None:
    """Check that the lists may be replaced. The rows of an earlier split are read and kept."""
    lists = [folder / name for name in _LISTS]
    if (folder / SEGMENTS).exists():
        lists.remove(folder / METADATA)
        # Another machine or an earlier release wrote them, if they parse and none is recorded.
        if read_pieces(folder / SEGMENTS) and not any(map(ownership.is_ours, lists)):
            for path in filter(Path.exists, lists):
                ownership.record(path)
    elif ownership.is_ours(folder / pages.REPORT_NAME):
        raise ConfigError(f"{folder} holds another {pages.REPORT_NAME}. Set out to a new folder.")
    ownership.require_replaceable(lists)


def numbered(pieces: Sequence[Piece], sources: Sequence[Source], earlier: Earlier) -> list[Piece]:
    """Return them in order of time, with ids. No new id names a file that the user has edited."""
    names = {str(source.audio.absolute()): source.name for source in sources}
    order, counts = {path: place for place, path in enumerate(names)}, Counter[str]()

    def is_free(piece: Piece) -> bool:
        return not earlier.pieces or ownership.may_replace(earlier.folder / piece.file)

    def named(piece: Piece) -> Piece:
        if piece.start is None or piece.id:
            return piece
        stem = names[piece.source] + "-out" * bool(piece.reason)
        while not (piece.id and is_free(piece)):
            counts[stem] += 1
            piece = replace(piece, id=f"{stem}-{counts[stem]:04d}")
        return piece

    return list(map(named, sorted(pieces, key=lambda p: (order[p.source], p.start or 0.0))))


def write_split(pieces: Sequence[Piece], earlier: Earlier, title: str) -> None:
    """Write them to `earlier`'s folder, in which nothing changes until all is ready."""
    folder, clips = earlier.folder, [piece for piece in pieces if not piece.reason]
    cut = [piece for piece in pieces if piece.file and piece.file not in earlier.own_audio]
    ownership.require_replaceable(folder / piece.file for piece in cut)
    for part in ("wavs", "left_out"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    with files.scratch(folder) as partial:
        write_audio(partial, cut)
        write_pieces(partial / SEGMENTS, clips)
        write_pieces(partial / LEFT_OUT, (piece for piece in pieces if piece.reason))
        speakers = has_speakers(clips)
        rows = [*(row_of(clip, speakers) for clip in clips), *earlier.added_rows]
        pages.write_text(partial / METADATA, (f"{row}\n" for row in rows))
        pages.write_text(partial / pages.REPORT_NAME, [_report(pieces, title)])
        for file, audio in earlier.own_audio.items():
            if not (folder / file).exists():
                shutil.copy2(audio, folder / file)
        for file in (*(piece.file for piece in cut), *_LISTS):
            shutil.move(partial / file, folder / file)
    for file in {piece.file for piece in earlier.pieces} - {piece.file for piece in pieces}:
        if ownership.is_ours(folder / file):
            (folder / file).unlink()
        elif (folder / file).is_file():
            log.warning(f"{folder / file} is no longer in the split, and is kept as yours.")


def _by_reason(pieces: Sequence[Piece]) -> dict[str, list[Piece]]:
    found = defaultdict(list)
    for piece in pieces:
        found[piece.reason].append(piece)
    return found


def _report(pieces: Sequence[Piece], title: str) -> str:
    found = _by_reason(pieces)
    return pages.fill_template(
        Path(__file__).with_name("report.html"),
        title=title,
        clips=found.pop("", []),
        notices=found.pop(UNUSABLE, []) + found.pop(ENDS_EARLY, []),
        unread=found.pop(NOT_FOUND, []),
        left_out=found,
    )


def summarise(folder: Path, pieces: Sequence[Piece]) -> None:
    found = _by_reason(pieces)
    for reason, opening in ((UNUSABLE, "Left out: "), (ENDS_EARLY, "")):
        for piece in (own := found.pop(reason, []))[:_NAMED]:
            log.warning(opening + piece.text)
        if own[_NAMED:]:
            log.warning(f"The report has {len(own) - _NAMED} more like that.")
    clips, unread = found.pop("", []), found.pop(NOT_FOUND, [])
    kept, whole = (sum(piece.seconds for piece in own) for own in (clips, pieces))
    lines = [f"Split into {len(clips)} clips ({kept / 60:.1f} minutes)."]
    lines += [
        f"  left out, {reason}: {len(own)} ({sum(piece.seconds for piece in own):.0f} s)"
        for reason, own in found.items()
    ]
    lines += [f"  passages of the text {NOT_FOUND}: {len(unread)}"] * bool(unread)
    log.info("\n".join([*lines, f"Hear each part in {folder / pages.REPORT_NAME}"]))
    if 2 * kept < whole:
        log.warning(f"Only {kept / whole:.0%} of the sound is in clips. The report shows why.")
