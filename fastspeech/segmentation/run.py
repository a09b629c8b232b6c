"""Splitting long recordings: into a folder of the user's choice, or into their data folder."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from fastspeech.common import files, ownership, user_data
from fastspeech.common.cpus import all_cores
from fastspeech.common.listing import first_few
from fastspeech.config import DataConfig
from fastspeech.corpus.cache.fingerprints import short_digest
from fastspeech.corpus.formats.scripts import read_cues
from fastspeech.errors import AudioError, ConfigError, CorpusError
from fastspeech.segmentation import writing
from fastspeech.segmentation.corrections import EditedSplit, with_changes_elsewhere
from fastspeech.segmentation.cuts import LEFT_OUT, METADATA, SEGMENTS, Cut, read_cuts
from fastspeech.segmentation.sources import Source, find_sources
from fastspeech.segmentation.splitter import find_cuts
from fastspeech.segmentation.transcription import Transcriber
from fastspeech.text import check_language
from fastspeech.text.g2p import espeak

log = logging.getLogger(__name__)

_METHOD = 1  # Part of the key. Raise it when the clips that were cut before are wrong.
_KEY = ".key"  # a file with the digest of all that a stored split was made from


def split(config: DataConfig, out: str | Path) -> list[Cut]:
    """Write the long recordings in `config.path` to `out` as a corpus, and return its clips."""
    check_language(config.language)
    if config.path is None or not config.path.exists():
        problem = f"{config.path} does not exist" if config.path else "split needs a recording"
        raise ConfigError(f"{problem}. Set data.path to a recording, or to a folder of them.")
    if not (sources := find_sources(config.path, config)):
        raise CorpusError(
            f"{config.path} has no long recording. Train on a corpus of clips as it is, or set "
            "data.layout=long to split its recordings all the same."
        )
    writing.require_free(out := files.as_path(out))
    digests = _with_texts(sources, config, out)
    cuts = _split(digests, config, _read_edits(out, digests, config))
    writing.summarise(out, cuts)
    return [cut for cut in cuts if not cut.reason]


def stored_split(sources: list[Source], config: DataConfig) -> tuple[Path, list[Cut]]:
    """Split `sources` into the user's data folder if need be. Return the folder and its cuts.

    The same recordings always have the same folder, which is split again when their texts change.
    """
    digests = _with_texts(sources, config, None)
    key = _key(digests, config)
    folder = _folder(digests, config, key)
    folder.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        made_from = (folder / _KEY).read_text() if (folder / _KEY).exists() else folder.name
        cuts = _read_if_whole(folder) if made_from == key else []
        if not cuts or _changed_elsewhere(folder, digests, config):
            (folder / _KEY).write_text("")  # until the split is whole
            cuts = _split(digests, config, _read_edits(folder, digests, config))
            (folder / _KEY).write_text(key)
    writing.summarise(folder, cuts)
    log.info(f"Correct or remove rows in {folder / METADATA}, and every later run will keep that.")
    return folder, cuts


def _key(digests: dict[Source, str], config: DataConfig) -> str:
    """Return a digest of everything that a split is made from."""
    inputs = [
        (s.name, s.speaker, s.known_text, digest, list(map(_digest, s.texts)))
        for s, digest in digests.items()
    ]
    method = _METHOD, espeak.version(), config.language, config.encoding, config.speaker_column
    return short_digest([inputs, method])


def _folder(digests: dict[Source, str], config: DataConfig, key: str) -> Path:
    splits = user_data.folder(user_data.SPLITS)
    # An earlier release named a split for its key. A run that is resumed needs those very clips,
    # but that release misread the speakers of subtitles.
    if (earlier := splits / key).exists():
        texts = {path for source in digests for path in source.texts}
        if not any(cue.speaker for path in texts for cue in read_cues(path, config.code_page)):
            return earlier
    recordings = sorted(digest for source, digest in digests.items() if not source.known_text)
    return splits / short_digest(recordings)


def _paths_by_digest(digests: dict[Source, str]) -> dict[str, str]:
    return {digest: str(source.audio.absolute()) for source, digest in digests.items()}


def _read_edits(folder: Path, digests: dict[Source, str], config: DataConfig) -> EditedSplit:
    """Return all the user's changes for these recordings, in `folder` or in a stored split."""
    files.remove_partial_files(folder)
    paths, splits = _paths_by_digest(digests), user_data.folder(user_data.SPLITS)
    earlier = EditedSplit.read(folder, config.code_page).with_audio(paths)
    earlier.check(paths)
    return with_changes_elsewhere(earlier, splits, paths, config.code_page)


def _changed_elsewhere(folder: Path, digests: dict[Source, str], config: DataConfig) -> bool:
    here = EditedSplit.read(folder, config.code_page)
    paths = _paths_by_digest(digests)
    return with_changes_elsewhere(here, folder.parent, paths, config.code_page) != here


def _cache(config: DataConfig) -> Path:
    return config.cache_dir or files.cache_root()


def _digest(path: Path) -> str:
    try:
        return ownership.digest(path)
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}.") from error


def _read_if_whole(folder: Path) -> list[Cut]:
    """Return the cuts of the split in `folder`, or none if it is missing or lacks a file."""
    if not (folder / SEGMENTS).exists():
        return []
    with suppress(CorpusError, FileNotFoundError):
        cuts = read_cuts(folder / SEGMENTS) + read_cuts(folder / LEFT_OUT)
        if all((folder / name).exists() for name in (METADATA, *(p.file for p in cuts))):
            return cuts
    log.warning(f"The clips in {folder} are damaged; making them again.")
    return []


def _with_texts(sources: list[Source], config: DataConfig, out: Path | None) -> dict[Source, str]:
    """Transcribe the sources that need it, and return each with its recording's digest."""
    user_data.move_out_of(_cache(config))
    transcriber, digests, written = Transcriber(config, out), {}, list[Path]()
    for source in sources:
        digest = _digest(source.audio)
        if config.transcribe and not (source.texts or source.known_text):
            with suppress(AudioError):  # it is reported with the other unusable recordings
                source = replace(source, texts=(transcriber.transcript(source, digest),))
            written += source.texts
        digests[source] = digest
    if written:
        where = written[0].parent if written[1:] else written[0]
        log.info(f"Correct the recogniser's text in {where}, and the next run will use that.")
    texts = [*dict.fromkeys(path.name for source in digests for path in source.texts)]
    names = first_few([source.audio.name for source in sources if not source.known_text], 3)
    log.info(f"Recordings: {names}, with the text in {first_few(texts, 3) or 'no file'}")
    return digests


def _split(digests: dict[Source, str], config: DataConfig, earlier: EditedSplit) -> list[Cut]:
    (cache := _cache(config)).mkdir(parents=True, exist_ok=True)
    files.remove_abandoned_files(cache)
    with files.scratch(cache) as scratch, all_cores() as pool:  # not in /tmp, which may be memory
        cuts = find_cuts(digests, config, scratch / "mel", pool)
    cuts = earlier.applied(cuts, _paths_by_digest(digests))
    cuts = writing.numbered(cuts, list(digests), earlier)
    writing.write_split(cuts, earlier, (config.path or earlier.folder).resolve().name)
    return cuts
