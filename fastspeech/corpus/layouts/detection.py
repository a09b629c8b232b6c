"""Telling which layout a corpus has.

In a folder, the first of these that exists is read:

1. `metadata.csv`, `.tsv`, `.txt` or `.jsonl`, or `validated.tsv`.
2. M-AILABS's books, or else those same names one or two folders down, which are read together.
3. Any table or manifest, in the folder or its `filelists/`, whose rows name recordings.
4. VCTK's folders, then transcripts beside their audio, then Kaldi's files.
5. Lines in the form of Festival, LibriSpeech or JSUT.
"""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from fastspeech.common import files
from fastspeech.common.listing import first_few
from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip, nearly_all_differ
from fastspeech.corpus.layouts import kaldi, lists, side_by_side, vctk
from fastspeech.corpus.layouts.hints import NO_HINTS, Hints
from fastspeech.corpus.layouts.rows import Reading, collect_clips
from fastspeech.corpus.layouts.tables import SHAPE
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

_FOLDER_READERS = {"vctk": vctk.read, "side_by_side": side_by_side.read, "kaldi": kaldi.read}
_NAMED_SPEAKERS = 5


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


def read_corpus(
    path: str | Path, layout: str = "auto", hints: Hints = NO_HINTS
) -> tuple[list[Clip], list[Skip], Path]:
    """Account for every row of the corpus at `path`. Also gives the file or folder read."""
    require_path(path := files.as_path(path))
    source, (name, rows) = _detect(path, layout, hints)
    if hints.one_speaker:
        rows = (replace(row, speaker=DEFAULT_SPEAKER) for row in rows)
    clips, skips = collect_clips(rows, source)
    log.info(f"Corpus: {source} ({name}), {len(clips) + len(skips)} rows")
    _check_speakers(clips, source, guessed=layout == "auto" and name == side_by_side.NAME)
    return clips, skips, source


def _check_speakers(clips: list[Clip], source: Path, guessed: bool) -> None:
    """`guessed` is whether they are only the names of folders."""
    speakers = [clip.speaker for clip in clips]
    names = [speaker[:20] for speaker, _ in Counter(speakers).most_common()]
    found = f"{len(names)} speakers: {first_few(names, _NAMED_SPEAKERS)}"
    if nearly_all_differ(speakers):
        doubt = f"{source} has {len(clips)} clips of {found}. For one, set data.speaker_column=none"
        if guessed:
            raise CorpusError(f"{doubt}; if each folder is a speaker, data.layout=side_by_side.")
        log.warning(f"{doubt}.")
    elif len(names) > 1:
        log.info(f"{found} (data.speaker_column=none makes them one)")


def _detect(path: Path, layout: str, hints: Hints) -> tuple[Path, Reading]:
    if layout not in _FOLDER_READERS and not kaldi.is_part(path):
        files = [path] if path.is_file() else lists.find(path, layout, hints)
        if files:
            return files[0] if len(files) == 1 else path, lists.read(files, layout, hints)
    for name, read in _FOLDER_READERS.items():
        if layout in ("auto", name) and (reading := read(path, hints)):
            return path, reading
    if layout == "auto":
        # Last, since a file of notes on the clips has the same shape.
        if files := lists.find_prompts(path, hints):
            return files[0] if len(files) == 1 else path, lists.read(files, layout, hints)
        raise no_transcripts(path)
    raise CorpusError(
        f"{path} is not laid out as data.layout={layout}. Leave that key out to detect the layout."
    )
