"""A quick check that a path holds a corpus, made before the slow imports of training."""

from pathlib import Path

from fastspeech.corpus.layouts import detection, lists
from fastspeech.corpus.layouts.audio_index import walk


def find_metadata(path: Path) -> Path:
    """Return the metadata file, or the folder itself if its layout has no single one.

    Raises `CorpusError` if nothing at `path` could hold transcripts. No file is read.
    """
    detection.require_path(path)
    if named := path if path.is_file() else lists.by_name(path):
        return named
    suffixes = tuple(suffix for layout in detection.LAYOUTS for suffix in layout.suffixes)
    if any(name.lower().endswith(suffixes) for _, names in walk(path) for name in names):
        return path
    raise detection.no_transcripts(path)
