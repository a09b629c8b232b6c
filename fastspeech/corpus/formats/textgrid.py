"""Reading and writing Praat's TextGrids."""

import logging
import re
from pathlib import Path

from praatio import textgrid
from praatio.utilities import errors, textgrid_io

from fastspeech.common import files, ownership
from fastspeech.common.listing import first_few
from fastspeech.corpus.cache.prepared import PreparedCorpus
from fastspeech.corpus.formats.cue import Cue, marked_as_clips
from fastspeech.errors import CorpusError
from fastspeech.text import Timing

log = logging.getLogger(__name__)

SILENCES = ("", "sil", "sp", "<eps>", "<sil>", "<p:>")
UNKNOWN = ("spn", "<unk>", "[bracketed]", "<cutoff>")
WORD_TIER = re.compile(r"(?:(.*) - )?words?", re.IGNORECASE)
_SENTENCE_TIER = re.compile(r"(?i)(?:(.*) - )?(?:sentence|utterance|phrase|text|transcript)\w*")
_PHONE_TIER = re.compile(r"(?i)(?:.* - )?(?:phone|segment|syllable)\w*")


def parse_tiers(text: str, path: Path) -> dict[str, list[Timing]]:
    """Return each interval tier by name, without its empty intervals. `path` is for errors."""
    try:
        grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=False)
        return {
            tier["name"]: [Timing(label, float(a), float(b)) for a, b, label in tier["entries"]]
            for tier in grid["tiers"]
            if tier["class"] == "IntervalTier"
        }
    except (errors.PraatioException, ValueError, LookupError) as error:
        raise CorpusError(f"{path} is not a whole TextGrid. Save it again from Praat.") from error


def read_intervals(text: str, path: Path) -> list[Cue]:
    """Return a long recording's cues, from its sentence tiers, its word tiers or else any tier."""
    tiers = {name: intervals for name, intervals in parse_tiers(text, path).items() if intervals}
    for kind in (_SENTENCE_TIER, WORD_TIER):
        if speakers := {name: match[1] or "" for name in tiers if (match := kind.fullmatch(name))}:
            break
    else:  # as the Montreal Forced Aligner has it, a tier is a speaker
        names = [name for name in tiers if not _PHONE_TIER.fullmatch(name)]
        speakers = {name: name if len(names) > 1 else "" for name in names}
    return marked_as_clips(
        Cue(interval.text, interval.start, interval.end, speaker)
        for name, speaker in speakers.items()
        for interval in tiers[name]
        if interval.text.strip().lower() not in (*SILENCES, *UNKNOWN)
    )


def write_textgrids(corpus: PreparedCorpus, folder: str | Path) -> list[Path]:
    """Write `<id>.TextGrid` for each clip, and return the existing files that were left alone.

    The tiers are `words` and `phones`, and pauses are empty intervals. Times are those of the
    original file, whatever was trimmed from it. A file is replaced only if it is as this wrote it.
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
