"""Finding a corpus's transcripts, and reading them into clips."""

from pathlib import Path

from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.layouts import detection, lists, side_by_side
from fastspeech.corpus.layouts.audio_index import walk
from fastspeech.corpus.layouts.hints import NO_HINTS, Hints


def find_metadata(path: Path) -> Path:
    """A quick look: the metadata file, or the folder itself if its layout has no single one."""
    detection.require_path(path)
    if named := path if path.is_file() else lists.by_name(path):
        return named
    suffixes = (*lists.SUFFIXES, *side_by_side.SUFFIXES, "wav.scp", "txt.done.data")
    if any(name.lower().endswith(suffixes) for _, names in walk(path) for name in names):
        return path
    raise detection.no_transcripts(path)


def read_metadata(
    path: Path, layout: str = "auto", hints: Hints = NO_HINTS
) -> tuple[list[Clip], list[Skip]]:
    """Account for every row of the metadata file, or the corpus folder, at `path`."""
    clips, skips, _ = detection.read_corpus(path, layout, hints)
    return clips, skips
