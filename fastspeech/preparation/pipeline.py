"""Preparing a corpus, or finding that it is already in the cache."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from fastspeech.audio import MelSettings
from fastspeech.common import files
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.common.cpus import all_cores
from fastspeech.common.digests import file_digest
from fastspeech.config import DataConfig
from fastspeech.corpus.cache.fingerprints import fingerprint, short_digest
from fastspeech.corpus.cache.prepared import CACHE_VERSION, PreparedCorpus, building
from fastspeech.corpus.cache.storage import check_seal, seal
from fastspeech.corpus.clips import Skip, require_most_usable, require_readable
from fastspeech.corpus.download import download
from fastspeech.corpus.mismatch import is_unaligned
from fastspeech.errors import ConfigError, CorpusError
from fastspeech.preparation.extraction import Extraction
from fastspeech.preparation.features import ExtractionOptions
from fastspeech.preparation.loading import read_clips
from fastspeech.preparation.summary import report_clips, report_grids, report_quality
from fastspeech.preparation.word_boundaries import find_grids
from fastspeech.text import check_language
from fastspeech.text.g2p import espeak

log = logging.getLogger(__name__)

_UNALIGNED = (
    "transcript does not match",
    "these words are not heard in the audio; check the row, the recording and data.language",
)


def prepare(
    config: DataConfig, *, strict: bool = True, on_start: Callable[[], object] = lambda: None
) -> PreparedCorpus:
    """Return the corpus's features, computing them unless the cache has them.

    If `strict`, a clip that cannot be aligned is skipped, and it is an error that most rows are.
    If not, the result may even have no clips.
    `on_start` is called before the features are computed, once the corpus has been found readable.
    """
    check_language(config.language)  # a wrong language is one error, not one for each clip
    root = config.cache_dir or files.cache_root() / "features"
    if not files.is_writable(root):
        raise ConfigError(f"Cannot write to {root}. Set data.cache_dir to a writable folder.")
    clips, skips, metadata = read_clips(_locate(config), config)
    grids = find_grids(config.alignments, clips) if config.alignments else None

    def check(usable: int, skipped: list[Skip]) -> None:
        if strict:
            require_readable(skipped, metadata.name)
            require_most_usable(usable, skipped, metadata.name)

    with all_cores() as pool:
        memory = root / f"{short_digest([str(metadata.resolve()), CACHE_VERSION])}.digests.json"
        clips, digests, unread = fingerprint(clips, pool, memory)
        skips += unread
        check(len(clips), skips)
        settings = MelSettings.at(config.sample_rate)
        # Checkpoints store `content` to know their corpus again, so settings stay out of it.
        content = short_digest(
            [config.language, [(c.id, c.text, c.speaker) for c in clips], digests]
        )
        method = [CACHE_VERSION, espeak.version(), asdict(settings), config.trim, config.level]
        boundaries = [_grid_digest(grids.get(clip.id)) for clip in clips] if grids else None
        method += [config.code_page] if grids else []
        folder = root / short_digest([content, method, boundaries])
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                on_start()
                keep_freed_memory()
                options = ExtractionOptions(
                    config.language, config.trim, config.level, grids, config.code_page
                )
                with building(folder) as partial:
                    extraction = Extraction(partial, settings, options)
                    extraction.measure(clips, pool)
                    check(len(clips) - len(extraction.skips), skips + extraction.skips)
                    extraction.align(pool, content)
                    seal(partial)

    corpus = PreparedCorpus(folder)
    corpus.boundaries = short_digest(boundaries) if config.alignments else None
    rows = {clip.id: clip for clip in clips}  # rows can move without changing the key
    corpus.sources = {clip.id: rows[clip.id] for clip in corpus.clips}
    corpus.skips = skips + [rows[skip.id].skip(skip.reason, skip.detail) for skip in corpus.skips]
    if strict:
        corpus.skips += [rows[c.id].skip(*_UNALIGNED) for c in corpus.clips if is_unaligned(c)]
        corpus.clips = [clip for clip in corpus.clips if not is_unaligned(clip)]
    check(len(corpus.clips), corpus.skips)
    report_clips(corpus, metadata.name)
    report_quality(corpus)
    if config.alignments:
        report_grids(corpus, config.alignments, strict)
    return corpus


def _locate(config: DataConfig) -> Path:
    """Return the corpus's path: `data.path`, a download or the demo."""
    if config.url and config.sha256 and not config.path:
        return download(config.url, config.sha256, config.cache_dir or files.cache_root())
    return config.path or files.bundled("data/demo")


def _grid_digest(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        return file_digest(path)
    except PermissionError as error:
        raise CorpusError(f"{path} may not be read. Check its permissions.") from error
    except OSError:  # the clip is counted among those whose TextGrid is unreadable
        return ""


def _is_whole(folder: Path) -> bool:
    """Return whether `folder` is a whole cache. A damaged one is deleted."""
    if not folder.exists():
        return False
    try:
        check_seal(folder)
    except (FileNotFoundError, ValueError) as error:
        log.warning(f"The cached features in {folder} are damaged ({error}); making them again.")
        shutil.rmtree(folder)
        return False
    return True
