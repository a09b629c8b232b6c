"""Writing speech as it is made, in memory that does not grow with its length."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from fastspeech.audio import MelSettings, encoding
from fastspeech.audio.audiobook import Audiobook
from fastspeech.audio.io import limit
from fastspeech.common import ownership
from fastspeech.common.listing import first_few
from fastspeech.config.synthesis import AUDIOBOOK_FORMATS, check_output, format_of
from fastspeech.errors import ConfigError, TextError
from fastspeech.synthesis.outputs.destination import Destination, seal
from fastspeech.synthesis.outputs.side_files import with_side_files
from fastspeech.synthesis.speech import Speech
from fastspeech.text.books.book import Book, one_line

log = logging.getLogger(__name__)

_MAX_WAV_SAMPLES = 2**31 - 64  # a WAV file counts its bytes in 32 bits
_REMEDY = "Choose another name, or pass side_files=False or overwrite=True."


def save(
    parts: Iterable[Speech],
    path: Path,
    settings: MelSettings,
    sample_rate: int | None = None,
    side_files: bool = True,
    overwrite: bool = False,
    book: Audiobook | None = None,
) -> float:
    """Write `parts` end to end, and return the seconds. No file changes until all are whole.

    An audiobook's format needs a `book`, which gains the chapters of the parts.
    """
    check_output(path)
    format, source_rate, samples = format_of(path), settings.sample_rate, 0
    if format in AUDIOBOOK_FORMATS and not book:
        raise ConfigError(
            f"{path} is an audiobook, whose loudness is set as it is spoken. "
            "Write it with voice.speak_to_file(text, path), or choose another format."
        )
    rate = encoding.output_rate("aac" if book else format, source_rate, sample_rate)
    destination = Destination(path)
    beside = destination.side_files if side_files else []
    destination.require_replaceable(beside, _REMEDY, overwrite=overwrite)
    outdated = [] if side_files else destination.outdated_by_new_audio()

    def blocks(parts: Iterable[Speech]) -> Iterator[np.ndarray]:
        nonlocal samples
        for part in parts:
            if book:
                start = samples / source_rate
                book.chapters.extend((start + each.start, each.text) for each in part.chapters)
            samples += len(part.audio)
            if format == "wav" and samples * rate / source_rate > _MAX_WAV_SAMPLES:
                raise TextError(f"{path} would be over 4 GB, the most for WAV. Write FLAC or MP3.")
            yield limit(part.audio)

    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        new = {own.suffix: stack.enter_context(ownership.writing(own)) for own in (path, *beside)}
        if side_files:
            parts = stack.enter_context(closing(with_side_files(parts, new, settings)))
        with new[path.suffix].open("wb") as audio:
            if book:
                encoding.write_audiobook(audio, blocks(parts), source_rate, rate, book)
            else:
                encoding.write(audio, blocks(parts), format, source_rate, rate, synthetic=True)
        if side_files:
            seal(new[".json"], {key: ownership.digest(new[key]) for key in new if key != ".json"})
    for file in outdated:
        file.unlink()
    if outdated:
        log.info(f"Removed the earlier audio's {first_few([file.name for file in outdated], 5)}.")
    return samples / source_rate


def audiobook_for(text: str | Book, path: Path) -> Audiobook | None:
    """Return the tags of the audiobook that `path` names, or None if it names plain audio."""
    if format_of(path) not in AUDIOBOOK_FORMATS:
        if isinstance(text, Book) and len(text.document.chapters) > 1:
            log.info(f"{path.name} will have no chapters. For those, end its name in .m4b.")
        return None
    name = one_line(path.stem)
    if isinstance(text, Book):
        return Audiobook(text.title or name, text.author, text.cover)
    return Audiobook(name)
