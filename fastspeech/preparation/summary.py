"""Telling the user what became of a corpus's rows."""

import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from fastspeech.audio.quality import MAX_CLIPPED_SHARE, MAX_HUM_DB, MAX_NOISE_DB, MIN_BANDWIDTH_HZ
from fastspeech.common.listing import first_few
from fastspeech.corpus.cache.prepared import PreparedClip, PreparedCorpus
from fastspeech.corpus.clips import describe_skips
from fastspeech.corpus.mismatch import MISMATCH_LIMIT
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

_COMMON = 1 / 3  # of the audio


def _names(clips: list[PreparedClip], most: int) -> str:
    return first_few([clip.id for clip in clips], most)


def report_clips(corpus: PreparedCorpus, source: str) -> None:
    """Log how many clips are ready, which were skipped, and which may have a wrong transcript."""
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


def report_quality(corpus: PreparedCorpus) -> None:
    """Warn of each fault of the recordings that is common enough for the voice to learn it."""
    faults: dict[str, Callable[[PreparedClip], object]] = {
        f"has nothing above {MIN_BANDWIDTH_HZ / 1000:g} kHz, like a telephone's, so the voice will "
        "be muffled": lambda clip: clip.bandwidth and clip.bandwidth < MIN_BANDWIDTH_HZ,
        "is clipped, so the voice will be harsh": lambda clip: clip.clipped > MAX_CLIPPED_SHARE,
        "has loud noise, which the voice will learn": lambda c: c.noise and c.noise > MAX_NOISE_DB,
        "has mains hum, which the voice will learn": lambda clip: (
            clip.hum and clip.hum > MAX_HUM_DB
        ),
    }
    whole = corpus.seconds or 1.0
    shares = {
        k: sum(c.seconds for c in corpus.clips if has(c)) / whole for k, has in faults.items()
    }
    if found := [
        f"  {share:.0%} of the audio {k}." for k, share in shares.items() if share > _COMMON
    ]:
        remedy = "Use better recordings if you have them. The audit command lists the clips."
        log.warning("\n".join(["These recordings will give a poor voice:", *found, remedy]))


def report_grids(corpus: PreparedCorpus, folder: Path, strict: bool) -> None:
    """Log how many clips kept the word boundaries in `folder`. If `strict`, none is an error."""
    by_reason = defaultdict(list)
    for clip in corpus.clips:
        by_reason[clip.fallback].append(clip)
    kept = len(by_reason.pop("", []))
    faults = "".join(
        f"\n  {why}: {len(clips)} ({_names(clips, 3)})" for why, clips in by_reason.items()
    )
    if strict and not kept:
        raise CorpusError(
            f"No TextGrid in {folder} fits its clip. Set data.alignments to this corpus's own, "
            f"or leave it out to use the built-in aligner.{faults}"
        )
    log.info(f"{kept} clips keep the word boundaries in {folder}.")
    if faults:
        log.warning(f"The built-in aligner placed the other {len(corpus.clips) - kept}:{faults}")
