"""Preparing a corpus, or finding that it is already in the cache."""

import hashlib
import json
import logging
import shutil
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from fastspeech import files
from fastspeech.audio import MelSettings
from fastspeech.config import DataConfig
from fastspeech.corpus.cache import CACHE_VERSION, PreparedCorpus, building
from fastspeech.corpus.clips import Skip, describe_skips, require_most_usable
from fastspeech.corpus.extraction import Extraction, all_cores
from fastspeech.corpus.fingerprints import fingerprint
from fastspeech.corpus.metadata import find_metadata, read_metadata
from fastspeech.corpus.mismatch import MISMATCH_LIMIT
from fastspeech.errors import ConfigError
from fastspeech.text import check_language, espeak

log = logging.getLogger(__name__)


def prepare(config: DataConfig, *, strict: bool = True) -> PreparedCorpus:
    """Return the corpus's features, computing them unless the cache has them.

    Most rows being unusable is an error if `strict`. If not, the result may even have no clips.
    """
    metadata = find_metadata(config.path or files.bundled("data/demo"))
    check_language(config.language)  # a wrong language is one error, not one for each clip
    clips, skips = read_metadata(metadata, config.layout)
    root = config.cache_dir or files.cache_root() / "features"
    if not files.is_writable(root):
        raise ConfigError(f"Cannot write to {root}. Set data.cache_dir to a writable folder.")

    def check(usable: int, skipped: list[Skip]) -> None:
        if strict:
            require_most_usable(usable, skipped, metadata.name)

    with all_cores() as pool:
        memory = root / f"{_digest([str(metadata.resolve()), CACHE_VERSION])}.digests.json"
        clips, digests, unread = fingerprint(clips, pool, memory)
        skips += unread
        check(len(clips), skips)
        settings = MelSettings()
        # Checkpoints store `content` to know their corpus again, so settings stay out of it.
        content = _digest([config.language, [(c.id, c.text, c.speaker) for c in clips], digests])
        method = [CACHE_VERSION, espeak.version(), asdict(settings), config.trim, config.level]
        folder = root / _digest([content, method])
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                with building(folder) as partial:
                    extraction = Extraction(partial, settings, config)
                    extraction.measure(clips, pool)
                    check(len(clips) - len(extraction.skips), skips + extraction.skips)
                    extraction.align(pool, content)

    corpus = PreparedCorpus(folder)
    rows = {clip.id: clip for clip in clips}  # rows can move without changing the key
    corpus.sources = {clip.id: rows[clip.id] for clip in corpus.clips}
    corpus.skips = skips + [rows[skip.id].skip(skip.reason, skip.detail) for skip in corpus.skips]
    check(len(corpus.clips), corpus.skips)
    _report(corpus, metadata.name)
    return corpus


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def _is_whole(folder: Path) -> bool:
    if not folder.exists():
        return False
    try:
        PreparedCorpus(folder)
    except (OSError, ValueError, EOFError) as error:
        log.warning(f"The cached features in {folder} are damaged ({error}); making them again.")
        shutil.rmtree(folder)
        return False
    return True


def _report(corpus: PreparedCorpus, source: str) -> None:
    log.info(
        f"{len(corpus.clips)} clips ({corpus.seconds / 60:.1f} minutes) ready, "
        f"{len(corpus.skips)} skipped. Features: {corpus.folder}"
    )
    if corpus.skips:
        log.warning(f"Skipped:\n{describe_skips(corpus.skips, source)}")
    suspects = [clip for clip in corpus.clips if clip.mismatch > MISMATCH_LIMIT]
    suspects.sort(key=lambda clip: -clip.mismatch)
    if suspects:
        names = ", ".join(clip.id for clip in suspects[:10]) + ", ..." * (len(suspects) > 10)
        log.warning(
            f"Likely mismatch of transcript and audio in {len(suspects)} of the clips, which are "
            f"kept. Listen to them, and correct or remove their rows: {names}"
        )
