"""Writing a split's folder: an ordinary corpus, the audio that was left out, and a report."""

import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fastspeech import pages
from fastspeech.common import files, ownership
from fastspeech.errors import ConfigError
from fastspeech.segmentation.corrections import EditedSplit, has_speakers, row_of
from fastspeech.segmentation.cuts import (
    ENDS_EARLY,
    LEFT_OUT,
    METADATA,
    NOT_FOUND,
    SEGMENTS,
    UNUSABLE,
    Cut,
    read_cuts,
    write_audio,
    write_cuts,
)
from fastspeech.segmentation.sources import Source

log = logging.getLogger(__name__)

_MAX_WARNINGS = 5  # of each kind
_LISTS = (SEGMENTS, LEFT_OUT, METADATA, pages.REPORT_NAME)


def require_free(folder: Path) -> None:
    """Raise `ConfigError` unless a split may write its lists and report to `folder`.

    The rows of an earlier split are no obstacle, since they are read and kept.
    """
    lists = [folder / name for name in _LISTS]
    if (folder / SEGMENTS).exists():
        lists.remove(folder / METADATA)
        # Another machine or an earlier release wrote them, if they parse and none is recorded.
        if read_cuts(folder / SEGMENTS) and not any(map(ownership.is_ours, lists)):
            for path in filter(Path.exists, lists):
                ownership.record(path)
    elif ownership.is_ours(folder / pages.REPORT_NAME):
        raise ConfigError(f"{folder} holds another {pages.REPORT_NAME}. Set out to a new folder.")
    ownership.require_replaceable(lists)


def numbered(cuts: Sequence[Cut], sources: Sequence[Source], earlier: EditedSplit) -> list[Cut]:
    """Return the cuts in order of time, with ids. No new id names a file that the user edited."""
    names = {str(source.audio.absolute()): source.name for source in sources}
    order, counts = {path: place for place, path in enumerate(names)}, Counter[str]()

    def is_free(cut: Cut) -> bool:
        return not earlier.cuts or ownership.may_replace(earlier.folder / cut.file)

    def named(cut: Cut) -> Cut:
        if cut.start is None or cut.id:
            return cut
        stem = names[cut.source] + ("-out" if cut.reason else "")
        while not (cut.id and is_free(cut)):
            counts[stem] += 1
            cut = replace(cut, id=f"{stem}-{counts[stem]:04d}")
        return cut

    return list(map(named, sorted(cuts, key=lambda p: (order[p.source], p.start or 0.0))))


def write_split(cuts: Sequence[Cut], earlier: EditedSplit, title: str) -> None:
    """Write the cuts to `earlier`'s folder, in which nothing changes until all is ready."""
    folder, clips = earlier.folder, [cut for cut in cuts if not cut.reason]
    to_write = [cut for cut in cuts if cut.file and cut.file not in earlier.user_audio]
    ownership.require_replaceable(folder / cut.file for cut in to_write)
    for part in ("wavs", "left_out"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    with files.scratch(folder) as partial:
        write_audio(partial, to_write)
        write_cuts(partial / SEGMENTS, clips)
        write_cuts(partial / LEFT_OUT, (cut for cut in cuts if cut.reason))
        speakers = has_speakers(clips)
        rows = [*(row_of(clip, speakers) for clip in clips), *earlier.added_rows]
        pages.write_text(partial / METADATA, (f"{row}\n" for row in rows))
        pages.write_text(partial / pages.REPORT_NAME, [_report(cuts, title)])
        for file, audio in earlier.user_audio.items():
            if not (folder / file).exists():
                shutil.copy2(audio, folder / file)
        for file in (*(cut.file for cut in to_write), *_LISTS):
            shutil.move(partial / file, folder / file)
    for file in {cut.file for cut in earlier.cuts} - {cut.file for cut in cuts}:
        if ownership.is_ours(folder / file):
            (folder / file).unlink()
        elif (folder / file).is_file():
            log.warning(f"{folder / file} is no longer in the split, and is kept as yours.")


def _by_reason(cuts: Sequence[Cut]) -> dict[str, list[Cut]]:
    found = defaultdict(list)
    for cut in cuts:
        found[cut.reason].append(cut)
    return found


def _report(cuts: Sequence[Cut], title: str) -> str:
    found = _by_reason(cuts)
    return pages.fill_template(
        Path(__file__).with_name("report.html"),
        title=title,
        clips=found.pop("", []),
        notices=found.pop(UNUSABLE, []) + found.pop(ENDS_EARLY, []),
        unread=found.pop(NOT_FOUND, []),
        left_out=found,
    )


def summarise(folder: Path, cuts: Sequence[Cut]) -> None:
    """Log how much became clips, and what was left out and why."""
    found = _by_reason(cuts)
    for reason, opening in ((UNUSABLE, "Left out: "), (ENDS_EARLY, "")):
        for cut in (group := found.pop(reason, []))[:_MAX_WARNINGS]:
            log.warning(opening + cut.text)
        if group[_MAX_WARNINGS:]:
            log.warning(f"The report has {len(group) - _MAX_WARNINGS} more like that.")
    clips, unread = found.pop("", []), found.pop(NOT_FOUND, [])
    kept, whole = (sum(cut.seconds for cut in group) for group in (clips, cuts))
    lines = [f"Split into {len(clips)} clips ({kept / 60:.1f} minutes)."]
    lines += [
        f"  left out, {reason}: {len(group)} ({sum(cut.seconds for cut in group):.0f} s)"
        for reason, group in found.items()
    ]
    if unread:
        lines.append(f"  passages of the text {NOT_FOUND}: {len(unread)}")
    log.info("\n".join([*lines, f"Hear each part in {folder / pages.REPORT_NAME}"]))
    if 2 * kept < whole:
        log.warning(f"Only {kept / whole:.0%} of the sound is in clips. The report shows why.")
