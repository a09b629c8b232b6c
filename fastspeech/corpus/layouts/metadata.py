"""Finding a corpus's transcripts, and reading them into clips."""

from pathlib import Path

from fastspeech.corpus.layouts import detection, lists
from fastspeech.corpus.layouts.audio_index import walk


def find_metadata(path: Path) -> Path:
    """A quick look: the metadata file, or the folder itself if its layout has no single one."""
    detection.require_path(path)
    if named := path if path.is_file() else lists.by_name(path):
        return named
    suffixes = tuple(suffix for layout in detection.LAYOUTS for suffix in layout.suffixes)
    if any(name.lower().endswith(suffixes) for _, names in walk(path) for name in names):
        return path
    raise detection.no_transcripts(path)
