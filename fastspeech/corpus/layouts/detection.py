"""The table of corpus layouts, and reading a corpus with the first one that fits.

To add a layout, write a module beside this one with `read(path, hints) -> Listing | None`, and add
it to `LAYOUTS`. A name for `data.layout` also goes among that key's choices, in `config/data.py`.
"""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fastspeech.common import files
from fastspeech.common.listing import first_few
from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip, nearly_all_differ
from fastspeech.corpus.layouts import columns, kaldi, lists, side_by_side, vctk
from fastspeech.corpus.layouts.hints import NO_HINTS, Hints
from fastspeech.corpus.layouts.rows import Listing, collect_clips
from fastspeech.corpus.layouts.tables import SHAPE
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CorpusLayout:
    """One way to lay out a corpus's transcripts and audio."""

    names: tuple[str, ...]  # the values of `data.layout` that choose it
    read: Callable[[Path, Hints], Listing | None]  # None if the corpus is laid out otherwise
    suffixes: tuple[str, ...]  # one of its files has a name that ends so, in lower case
    find: Callable[[Path, Hints], object] | None = None  # tells it sooner than `read` does
    like_scripts: bool = False  # whether long recordings with their scripts can look the same


# With `data.layout=auto`, the first that fits is read.
LAYOUTS = (
    CorpusLayout(
        (*columns.LAYOUTS, "nemo", "audiofolder", "common_voice"),
        lists.read,
        lists.SUFFIXES,
        lists.find,
    ),
    CorpusLayout(("vctk",), vctk.read, (".txt",)),
    CorpusLayout(("side_by_side",), side_by_side.read, side_by_side.SUFFIXES, like_scripts=True),
    CorpusLayout(("kaldi",), kaldi.read, ("wav.scp",)),
    # Last, since a file of notes on the clips has the same shape.
    CorpusLayout(
        (),
        lists.read_prompt_files,
        (*lists.SUFFIXES, "txt.done.data"),
        lists.find_prompts,
        like_scripts=True,
    ),
)


def require_path(path: Path) -> None:
    if not (path.is_file() or path.is_dir()):
        raise CorpusError(
            f"{path} does not exist. Set data.path to a corpus folder or its metadata file."
        )


def no_transcripts(path: Path) -> CorpusError:
    return CorpusError(
        f"{path} has no metadata.csv, and no other layout of transcripts and audio. "
        f"Add one, or set data.path to the transcript file. {SHAPE}"
    )


def read_corpus(path: str | Path, hints: Hints = NO_HINTS) -> tuple[list[Clip], list[Skip], Path]:
    """Return the clips and skipped rows of the corpus at `path`, and the file or folder read."""
    require_path(path := files.as_path(path))
    name, rows, file = _detect(path, hints)
    source = file or path
    if hints.one_speaker:
        rows = (replace(row, speaker=DEFAULT_SPEAKER) for row in rows)
    clips, skips = collect_clips(rows, source)
    log.info(f"Corpus: {source} ({name}), {len(clips) + len(skips)} rows")
    _check_speakers(clips, source, guessed=hints.layout == "auto" and name == side_by_side.NAME)
    return clips, skips, source


def _check_speakers(clips: list[Clip], source: Path, guessed: bool) -> None:
    """Log the speakers, and warn if nearly every clip has its own.

    That is an error if they were `guessed` from the names of folders.
    """
    speakers = [clip.speaker for clip in clips]
    names = [speaker[:20] for speaker, _ in Counter(speakers).most_common()]
    found = f"{len(names)} speakers: {first_few(names, 5)}"
    if nearly_all_differ(speakers):
        doubt = f"{source} has {len(clips)} clips of {found}. For one, set data.speaker_column=none"
        if guessed:
            raise CorpusError(f"{doubt}; if each folder is a speaker, data.layout=side_by_side.")
        log.warning(f"{doubt}.")
    elif len(names) > 1:
        log.info(f"{found} (data.speaker_column=none makes them one)")


def has_layout(folder: Path, hints: Hints, long_recordings: bool) -> bool:
    """Return whether `folder` is a corpus of clips, and so is not to be split."""
    layouts = [layout for layout in LAYOUTS if not (long_recordings and layout.like_scripts)]
    return any((layout.find or layout.read)(folder, hints) for layout in layouts)


def _detect(path: Path, hints: Hints) -> Listing:
    for layout in LAYOUTS:
        if hints.layout in ("auto", *layout.names) and (listing := layout.read(path, hints)):
            return listing
    if hints.layout == "auto":
        raise no_transcripts(path)
    raise CorpusError(
        f"{path} is not laid out as data.layout={hints.layout}. "
        "Leave that key out to detect the layout."
    )
