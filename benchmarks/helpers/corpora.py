"""Temporary corpora that link to the audio of existing clips."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastspeech.config import DataConfig
from fastspeech.corpus.clips import Clip


@contextmanager
def linked_corpus(clips: Sequence[Clip], language: str = "en-us") -> Iterator[DataConfig]:
    """Yield the settings of a one-speaker corpus of these clips, whose feature cache is empty."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "corpus")
        (folder / "wavs").mkdir(parents=True)
        for clip in clips:
            (folder / "wavs" / f"{clip.id}{clip.audio.suffix}").symlink_to(clip.audio.resolve())
        rows = "".join(f"{clip.id}|{clip.text}\n" for clip in clips)
        (folder / "metadata.csv").write_text(rows, encoding="utf-8")
        yield DataConfig(path=folder, language=language, cache_dir=Path(scratch, "cache"))
