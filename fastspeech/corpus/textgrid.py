"""Alignments as Praat TextGrids."""

from pathlib import Path

from praatio import textgrid

from fastspeech import files
from fastspeech.corpus.cache import PreparedCorpus
from fastspeech.text import timings


def write_textgrids(corpus: PreparedCorpus, folder: str | Path) -> None:
    """One `<id>.TextGrid` a clip, with tiers `words` and `phones`. Pauses are empty intervals.

    Times are those of the original file, whatever was trimmed from it.
    """
    frame = corpus.settings.frame_seconds
    for clip in corpus.clips:
        source = corpus.sources.get(clip.id)
        start = source.segment.start if source and source.segment else 0.0
        shift, end = start + clip.offset, start + (clip.source_seconds or clip.seconds)
        durations = corpus.measurements(clip)["duration"].tolist()
        tiers = timings(clip.words, corpus.phones(clip), durations, frame)
        grid = textgrid.Textgrid()
        for name, spans in zip(("words", "phones"), tiers, strict=True):
            # The file's last frame also stands for the samples left over after it.
            entries = [
                (shift + s.start, end if shift + s.end > end - frame else shift + s.end, s.text)
                for s in spans
            ]
            grid.addTier(textgrid.IntervalTier(name, entries, start, end))
        path = files.as_path(folder) / f"{clip.id}.TextGrid"
        path.parent.mkdir(parents=True, exist_ok=True)
        grid.save(str(path), format="long_textgrid", includeBlankSpaces=True)
