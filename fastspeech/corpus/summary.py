"""Telling the user what became of a corpus's rows."""

import logging
from collections import defaultdict
from pathlib import Path

from fastspeech.corpus.cache import PreparedClip, PreparedCorpus
from fastspeech.corpus.clips import describe_skips
from fastspeech.corpus.mismatch import MISMATCH_LIMIT
from fastspeech.errors import CorpusError
from fastspeech.listing import first_few

log = logging.getLogger(__name__)


def _names(clips: list[PreparedClip], most: int) -> str:
    return first_few([clip.id for clip in clips], most)


def report_clips(corpus: PreparedCorpus, source: str) -> None:
    log.info(
        f"{len(corpus.clips)} clips ({corpus.seconds / 60:.1f} minutes) ready, "
        f"{len(corpus.skips)} skipped. Features: {corpus.folder}"
    )
    if corpus.skips:
        log.warning(f"Skipped:\n{describe_skips(corpus.skips, source)}")
    suspects = [clip for clip in corpus.clips if clip.mismatch > MISMATCH_LIMIT]
    suspects.sort(key=lambda clip: -clip.mismatch)
    if suspects:
        log.warning(
            f"Likely mismatch of transcript and audio in {len(suspects)} of the clips, which are "
            f"kept. Listen to them, and correct or remove their rows: {_names(suspects, 10)}"
        )


def report_grids(corpus: PreparedCorpus, folder: Path, strict: bool) -> None:
    """If `strict`, it is an error that no clip kept the boundaries in `folder`."""
    by_reason = defaultdict(list)
    for clip in corpus.clips:
        by_reason[clip.fallback].append(clip)
    kept = len(by_reason.pop("", []))
    faults = "".join(f"\n  {why}: {len(own)} ({_names(own, 3)})" for why, own in by_reason.items())
    if strict and not kept:
        raise CorpusError(
            f"No TextGrid in {folder} fits its clip. Set data.alignments to this corpus's own, "
            f"or leave it out to use the built-in aligner.{faults}"
        )
    log.info(f"{kept} clips keep the word boundaries in {folder}.")
    if faults:
        log.warning(f"The built-in aligner placed the other {len(corpus.clips) - kept}:{faults}")
