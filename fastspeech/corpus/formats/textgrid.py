"""Alignments as Praat TextGrids."""

import logging
import re
from pathlib import Path

from praatio import textgrid

from fastspeech.common import files, ownership
from fastspeech.common.listing import first_few
from fastspeech.corpus.cache.prepared import PreparedCorpus

log = logging.getLogger(__name__)

SILENCES = ("", "sil", "sp", "<eps>", "<sil>", "<p:>")
UNKNOWN = ("spn", "<unk>", "[bracketed]", "<cutoff>")
WORD_TIER = re.compile(r"(?:(.*) - )?words?", re.IGNORECASE)


def write_textgrids(corpus: PreparedCorpus, folder: str | Path) -> list[Path]:
    """One `<id>.TextGrid` a clip, with tiers `words` and `phones`. Pauses are empty intervals.

    Times are those of the original file, whatever was trimmed from it. A file that is there is
    replaced only if it is as this wrote it. Returns those that were kept.
    """
    frame, kept = corpus.settings.frame_seconds, []
    for clip in corpus.clips:
        source = corpus.sources.get(clip.id)
        start = source.segment.start if source and source.segment else 0.0
        shift, end = start + clip.offset, start + (clip.source_seconds or clip.seconds)
        grid = textgrid.Textgrid()
        for name, spans in zip(("words", "phones"), corpus.timings(clip), strict=True):
            # The file's last frame also stands for the samples left over after it.
            entries = [
                (shift + s.start, end if shift + s.end > end - frame else shift + s.end, s.text)
                for s in spans
            ]
            grid.addTier(textgrid.IntervalTier(name, entries, start, end))
        path = files.as_path(folder) / f"{clip.id}.TextGrid"
        path.parent.mkdir(parents=True, exist_ok=True)
        if ownership.may_replace(path):
            with ownership.writing(path) as partial:
                grid.save(str(partial), format="long_textgrid", includeBlankSpaces=True)
        else:
            kept.append(path)
    if kept:
        log.warning(
            f"Kept {len(kept)} TextGrids that you have changed, or that align did not write: "
            f"{first_few([path.name for path in kept])}. Delete one to have it aligned again."
        )
    return kept
