"""Telling long recordings from a corpus of clips, and finding the text of each."""

import logging
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fastspeech.audio import decoding
from fastspeech.audio.io import MAX_SECONDS
from fastspeech.common.listing import first_few
from fastspeech.config import DataConfig
from fastspeech.corpus.layouts import lists
from fastspeech.corpus.layouts.audio_index import walk
from fastspeech.corpus.layouts.detection import has_layout
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import names_a_speaker
from fastspeech.errors import AudioError, ConfigError, CorpusError

log = logging.getLogger(__name__)

LAYOUT = "long"
_SUBTITLES = (".srt", ".vtt", ".sbv")
TEXT_SUFFIXES = (".textgrid", *_SUBTITLES, ".txt", ".md", ".lab")  # the best first
_DOCUMENTS = (".doc", ".docx", ".odt", ".rtf", ".pdf", ".epub", ".pages")
_NOT_A_SCRIPT = re.compile(r"(?i)readme|licen[sc]e|copying|notes?|requirements|speakers?")
_A_SCRIPT = re.compile(r"(?i)(?:tran)?script|text|book")
_PROBED = 20  # recordings, from all over a folder


@dataclass(frozen=True)
class Source:
    """A long recording, and the files that hold its text."""

    audio: Path
    name: str  # for its clips' ids
    texts: tuple[Path, ...]  # none if it is to be transcribed
    speaker: str = ""
    known_text: str | None = None  # of a clip that is only there to adapt the models to


def find_sources(path: Path, config: DataConfig) -> list[Source]:
    """Return the long recordings at `path` with their texts, or none for a corpus of clips."""
    recordings = find_recordings(path, config)
    if not recordings:
        if config.layout == LAYOUT:
            raise CorpusError(f"{path} has no recording. Set data.path to one, or to its folder.")
        if config.script:
            log.warning(f"data.script is not used, since {path} is a corpus of clips.")
        return []
    root = path if path.is_dir() else path.parent
    script = config.script or (path if path.is_file() and not is_recording(path) else None)
    texts = _texts(recordings, path, script, config.transcribe)
    if not config.transcribe and not any(texts):
        raise _no_text(path, root)
    places = [audio.relative_to(root) for audio in recordings]
    return list(map(Source, recordings, clip_names(places), texts, _speakers(places)))


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in decoding.SUFFIXES


def _files(root: Path, deep: bool = True) -> list[Path]:
    if not deep:
        return sorted(path for path in root.glob("[!.]*") if path.is_file())
    return [folder / name for folder, names in walk(root) for name in names if name[0] != "."]


def _stems(text: Path) -> set[str]:
    """Return the stems of the recordings that `text` may be for: talk.en.srt is talk's too."""
    return {text.stem.casefold(), Path(text.stem).stem.casefold()}


def find_recordings(path: Path, config: DataConfig) -> list[Path]:
    """Return the recordings at `path` that are to be split, or none for a corpus of clips."""
    if config.layout not in ("auto", LAYOUT):
        return []
    if path.is_file():
        if is_recording(path):
            return [path]
        beside = filter(is_recording, _files(path.parent, deep=False))
        named = [audio for audio in beside if audio.stem.casefold() in _stems(path)]
        return named[:1] if path.suffix.lower() in TEXT_SUFFIXES else []
    if not path.is_dir() or (config.layout != LAYOUT and lists.by_name(path)):
        return []
    files = _files(path)
    recordings = list(filter(is_recording, files))
    if config.layout == LAYOUT or not recordings:
        return recordings
    long = _look_long(recordings, files)
    if not (long or config.script or config.transcribe):
        return []
    return [] if has_layout(path, Hints.of(config), long) else recordings


def _look_long(recordings: list[Path], files: list[Path]) -> bool:
    """Return whether the recordings are mostly long, or have subtitles or one script for all."""
    texts = [file for file in files if file.suffix.lower() in TEXT_SUFFIXES]
    stems = {audio.stem.casefold() for audio in recordings}
    paired = {text.suffix.lower() for text in texts if _stems(text) & stems}
    if paired <= {*_SUBTITLES} and (paired or any(_A_SCRIPT.fullmatch(t.stem) for t in texts)):
        return True
    lengths = list(map(_seconds, recordings[:: len(recordings) // _PROBED + 1]))
    long = [seconds for seconds in lengths if seconds >= MAX_SECONDS]
    return 2 * len(long) >= len(lengths) or (2 * sum(long) > sum(lengths) and not paired)


def _seconds(audio: Path) -> float:
    """Return a recording's length, counted no further than a clip's limit if it must be decoded.

    A file that cannot be decoded counts as long if it is large.
    """
    seconds, rate = 0.0, 8000
    with suppress(AudioError):
        if claimed := decoding.probe(audio).seconds:
            return claimed
        for block in decoding.blocks(audio, rate):
            if (seconds := seconds + len(block) / rate) >= MAX_SECONDS:
                break
        return seconds
    with suppress(OSError):
        return MAX_SECONDS if audio.stat().st_size > 200_000 else 0.0
    return 0.0


def _texts(
    recordings: list[Path], path: Path, script: Path | None, transcribe: bool
) -> list[tuple[Path, ...]]:
    """Return each recording's texts: the one with its name, or else all that name no recording."""
    if script and not script.exists():
        raise ConfigError(f"{script} does not exist. Set data.script to the text that was read.")
    if script and script.suffix.lower() in _DOCUMENTS:
        raise ConfigError(f"{script} is a document. Save it as plain text, and give that.")
    if script and not script.is_dir():
        return [(script,)] * len(recordings)
    files = _files(script or path) if script or path.is_dir() else _files(path.parent, deep=False)
    texts = [file for file in files if file.suffix.lower() in TEXT_SUFFIXES]
    texts.sort(key=lambda text: TEXT_SUFFIXES.index(text.suffix.lower()))
    stems = Counter(audio.stem.casefold() for audio in {*recordings, *filter(is_recording, files)})
    named: dict[str, list[Path]] = {stem: [] for stem in stems}
    loose = []
    for text in texts:
        if matching := _stems(text) & stems.keys():
            named[max(matching, key=len)].append(text)
        elif not _NOT_A_SCRIPT.fullmatch(text.stem):
            loose.append(text)
    loose = [t for t in loose if _A_SCRIPT.fullmatch(t.stem) and not script] or (
        [] if transcribe and not script else loose
    )

    def texts_of(audio: Path) -> tuple[Path, ...]:
        matching = named[audio.stem.casefold()]
        beside = [text for text in matching if text.parent == audio.parent]
        if matching := beside or (matching if script or stems[audio.stem.casefold()] == 1 else []):
            if matching[1:]:
                log.info(f"{audio.name}: using {matching[0].name}. data.script chooses another.")
            return (matching[0],)
        if len(loose) > 1 and path.is_file() and not script:
            names = first_few([text.name for text in loose], 5)
            raise CorpusError(f"Which is the text of {audio}: {names}? Set data.script to it.")
        return tuple([text for text in loose if text.parent == audio.parent] or loose)

    return list(map(texts_of, recordings))


def _no_text(path: Path, root: Path) -> CorpusError:
    documents = [file for file in _files(root, deep=False) if file.suffix.lower() in _DOCUMENTS]
    return CorpusError(
        f"{path} has no transcript. Set data.script to the text that was read, or to subtitles, "
        "or set data.transcribe=true to have a recogniser write one."
        + "".join(f" To use {file.name}, save it as plain text." for file in documents[:1])
    )


def clip_names(places: list[Path]) -> list[str]:
    """Return a distinct name for each recording, with which its clips' ids start."""
    names = [re.sub(r"[^\w-]+", "_", str(place.with_suffix("")))[-80:] for place in places]
    counts = Counter(name.casefold() for name in names)
    return [f"{n}_{i}" if counts[n.casefold()] > 1 else n for i, n in enumerate(names, start=1)]


def _speakers(places: list[Path]) -> list[str]:
    """Return each recording's speaker: the first folder in which the recordings' paths differ."""
    folders = [list(filter(names_a_speaker, place.parts[:-1])) for place in places]
    for depth in range(max(map(len, folders))):
        if len({*(names := ["".join(parts[depth : depth + 1]) for parts in folders])}) > 1:
            return names
    return [""] * len(places)
