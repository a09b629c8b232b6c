"""Loading the clips at `data.path`, after splitting or transcribing the recordings that need it."""

from dataclasses import replace
from pathlib import Path

from fastspeech.config import DataConfig
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.layouts import read_corpus
from fastspeech.corpus.layouts.audio_index import AudioIndex
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.segmentation.corrections import has_speakers, with_corrections
from fastspeech.segmentation.cuts import METADATA, Cut
from fastspeech.segmentation.run import stored_split
from fastspeech.segmentation.sources import Source, clip_names, find_sources

_NO_TEXT = ("no transcript", "empty text")
_EXAMPLES = 100  # clips that have their text, from which the aligner learns the voice


def read_clips(path: Path, config: DataConfig) -> tuple[list[Clip], list[Skip], Path]:
    """Return the clips and skipped rows at `path`, and the file or folder that lists them."""
    if sources := find_sources(path, config):
        return _read_split(*stored_split(sources, config), config)
    clips, skips, metadata = read_corpus(path, Hints.of(config))
    clips = with_corrections(clips, metadata, config.code_page)
    if config.transcribe:
        clips, skips = _transcribed(clips, skips, metadata, config)
    return clips, skips, metadata


def _read_split(
    folder: Path, cuts: list[Cut], config: DataConfig
) -> tuple[list[Clip], list[Skip], Path]:
    layout = "piper" if has_speakers(cuts) else "ljspeech"
    clips, skips, metadata = read_corpus(folder / METADATA, Hints(layout=layout))
    return with_corrections(clips, metadata, config.code_page), skips, metadata


def _transcribed(
    clips: list[Clip], skips: list[Skip], metadata: Path, config: DataConfig
) -> tuple[list[Clip], list[Skip]]:
    """Transcribe the recordings that were skipped for having no text, and add what is confirmed."""
    index = AudioIndex(metadata if metadata.is_dir() else metadata.parent)
    found = ((s, index.find(s.id, s.speaker)) for s in skips if s.reason in _NO_TEXT)
    used = {clip.audio for clip in clips}  # as by another segment
    lacking = {
        paths_found[0]: skip
        for skip, paths_found in found
        if len(paths_found) == 1 and paths_found[0] not in used
    }
    if not lacking:
        return clips, skips
    whole = [clip for clip in clips if not clip.segment]
    known = {clip.audio: clip.text for clip in whole[:: len(whole) // _EXAMPLES + 1]}
    paths = [*lacking, *known]
    sources = [
        Source(path, name, (), lacking[path].speaker if path in lacking else "", known.get(path))
        for path, name in zip(paths, clip_names([Path(p.name) for p in paths]), strict=True)
    ]
    folder, cuts = stored_split(sources, config)
    kept = {cut.source for cut in cuts if not cut.reason}
    added = _read_split(folder, cuts, config)[0] if kept else []
    detail = "the aligner did not confirm the recogniser's text; correct that, or write your own"
    failed = [skip for path, skip in lacking.items() if str(path.absolute()) not in kept]
    tried = set(lacking.values())
    return (
        clips
        + [replace(c, id=f"transcribed/{c.id}", source=str(folder / METADATA)) for c in added],
        [skip for skip in skips if skip not in tried]
        + [replace(skip, reason="transcript not confirmed", detail=detail) for skip in failed],
    )
