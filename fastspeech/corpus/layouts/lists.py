"""Corpora whose clips are listed in metadata files: finding those files, and reading them."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip
from fastspeech.corpus.formats.table import read_prompts, read_table
from fastspeech.corpus.layouts import kaldi, manifests, tables
from fastspeech.corpus.layouts.audio_index import AudioIndex, walk
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import (
    SPLIT,
    Listing,
    names_a_speaker,
    read_lines,
    several_lists,
)
from fastspeech.corpus.limits import MAX_LINE, MAX_ROWS, TOO_MANY_ROWS
from fastspeech.errors import CorpusError, TextError

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".psv", ".txt", ".list", ".json", ".jsonl", ".cleaned")
_NAMES = ("metadata.csv", "metadata.tsv", "metadata.txt", "metadata.jsonl", "validated.tsv")
_NAMES_FOR = {"nemo": ("metadata.jsonl",), "common_voice": ("validated.tsv",)}
_LIST_FOLDERS = ("filelists", "filelist", "manifests", "lists", "metadata", "etc")
_PROMPT_FILES = re.compile(r"txt\.done\.data|.*\.trans\.txt|transcripts?_utf8\.txt")
_BOOK_CLIP = re.compile(r"_\d+_f\d{6}\.")  # as M-AILABS names them


def read(path: Path, hints: Hints) -> Listing | None:
    """Read the table or manifest at `path`, or those that `find` finds in that folder."""
    if kaldi.is_part(path):
        return None
    return _read_files([path] if path.is_file() else find(path, hints), hints)


def read_prompt_files(root: Path, hints: Hints) -> Listing | None:
    return _read_files(find_prompts(root, hints), hints)


def by_name(folder: Path, layout: str = "auto") -> Path | None:
    """Return the file in `folder` that has one of the usual names of metadata, if any."""
    paths = (folder / name for name in _NAMES_FOR.get(layout, _NAMES))
    # Unlike Path.is_file, this passes over a folder that may not be read. `walk` names those.
    return next(filter(os.path.isfile, paths), None)


def find(root: Path, hints: Hints) -> list[Path]:
    """Return the metadata files that together list the corpus in the folder `root`.

    These are the first to exist of: a file with a usual name; M-AILABS's books; files with a usual
    name one or two folders down; and any tables or manifests whose rows name recordings, in `root`
    or a folder such as `filelists/`.
    """
    if named := by_name(root, hints.layout):
        return [named]
    if books := _books(root):
        return books
    # An archive's own folder, audiofolder's train/ and test/, or a folder for each speaker.
    for pattern in ("[!.]*/", "[!.]*/[!.]*/"):
        found = [
            file for folder in sorted(root.glob(pattern)) if (file := by_name(folder, hints.layout))
        ]
        if len(found) > 1 and found[0].name == "validated.tsv":  # a language in each
            raise several_lists(root, found)
        if found:
            return found
    return _by_content(root, hints, prompts=False)


def find_prompts(root: Path, hints: Hints) -> list[Path]:
    """Return the files whose lines are an id and its text, as in Festival, LibriSpeech or JSUT."""
    named = [f / name for f, names in walk(root) for name in names if _PROMPT_FILES.fullmatch(name)]
    return named or _by_content(root, hints, prompts=True)


def _books(root: Path) -> list[Path]:
    """Return M-AILABS's lists, in `by_book/<sex>/<reader>/<book>/` and `by_book/mix/<book>/`."""
    homes = [home for depth in range(3) for home in root.glob("[!.]*/" * depth + "by_book/")]
    if len(homes) > 1:  # a language in each
        raise several_lists(root, sorted(homes))
    homes = [root] if root.absolute().name == "by_book" else homes
    depths = (2, 3)
    return sorted(p for home in homes for n in depths for p in home.glob("[!.]*/" * n + _NAMES[0]))


def _by_content(root: Path, hints: Hints, prompts: bool) -> list[Path]:
    """Return the files of any name that list recordings: as tables, or as `prompts`."""
    folders = [folder for folder in (root, *map(root.joinpath, _LIST_FOLDERS)) if folder.is_dir()]
    paths = [p for f in folders for p in sorted(f.glob("[!.]*")) if p.suffix.lower() in SUFFIXES]
    if not paths:
        return []
    index = AudioIndex(root)
    others = [p for p in paths if not index.find(p.stem) and not index.find(Path(p.stem).stem)]
    # VITS keeps a copy of each list in IPA.
    others = [p for p in others if p.suffix != ".cleaned" or not p.with_suffix("").exists()]
    found = [path for path in others if _lists_clips(path, index, hints, prompts)]
    if len(found) > 1 and not all(SPLIT.search(path.stem) for path in found):
        raise several_lists(root, found)
    return found


def _lists_clips(path: Path, index: AudioIndex, hints: Hints, prompts: bool) -> bool:
    """Return whether the first rows of a file name recordings."""
    try:
        lines = [line for line in _read_leniently(path, hints)[:200] if len(line) <= MAX_LINE]
    except TextError:
        return False
    if manifests.looks_like(text := "\n".join(lines)):
        listed = manifests.read(text, index, hints).rows
        return any(isinstance(row, Clip) or index.has(row.id) for row in listed)
    if prompts:
        _, rows = read_prompts(text, index.has) or ("", [])
    else:
        rows = [row for row in read_table(text, index.has) if len(row.cells) > 1]
    naming = sum(any(map(index.has, row.cells)) for row in rows)
    return hints.layout != "nemo" and 2 * naming > len(rows)


def _read_leniently(path: Path, hints: Hints) -> list[str]:
    """Return a file's lines even if it has a bad byte, which is reported if the file is a list."""
    try:
        return read_lines(path, hints)
    except TextError:
        return read_lines(path, replace(hints, encoding="latin-1"))


def _read_files(paths: Sequence[Path], hints: Hints) -> Listing | None:
    """Return the rows of metadata files as one corpus, or None if there are no files."""
    if not paths:
        return None
    indexes = {folder: _index_for(folder) for folder in {path.parent for path in paths}}
    listings = [_read_file(path, indexes[path.parent], hints) for path in paths]
    if len(paths) == 1:
        return listings[0]

    def rows() -> Iterator[Clip | Skip]:
        for path, listing in zip(paths, listings, strict=True):
            folder = path.parent.name if len(indexes) > 1 else ""
            speaker = _speaker_of(path) if folder else DEFAULT_SPEAKER
            for row in listing.rows:
                named = speaker if row.speaker == DEFAULT_SPEAKER else row.speaker
                yield replace(row, speaker=named, source=str(Path(folder, path.name)))

    name = "; ".join(dict.fromkeys(listing.description for listing in listings))
    return Listing(f"{name}, in {len(paths)} files", rows())


def _speaker_of(path: Path) -> str:
    """Return the speaker of one list among several: its folder, or that above a book or chapter."""
    folder = path.absolute().parent
    if folder.parent.parts[-2:] == ("by_book", "mix"):
        log.warning(f"{folder} has several readers, who are not named. They are one speaker here.")
        return f"mix/{folder.name}"
    if path.name.endswith(".trans.txt"):
        return path.name.partition("-")[0].removesuffix(".trans.txt")
    book = (
        "by_book" in folder.parts[-4:-2]
        or (folder / "metadata_mls.json").exists()
        or any(_BOOK_CLIP.search(clip.name) for clip in islice(folder.glob("wavs/*"), 3))
    )
    part = book or folder.name == "etc" or path.name.endswith("_utf8.txt")
    name = folder.parent.name if part else folder.name
    return name if names_a_speaker(name) else DEFAULT_SPEAKER


def _index_for(folder: Path) -> AudioIndex:
    """Return the recordings that a list in `folder` may name.

    A list kept apart from its audio has paths from a folder above, or from the working folder.
    """
    if index := AudioIndex(folder):
        return index
    above = folder.absolute().parents[:3]
    root = above[0] if folder.absolute().name in _LIST_FOLDERS else folder
    return AudioIndex(root, [*above, Path.cwd()])


def _read_file(path: Path, index: AudioIndex, hints: Hints) -> Listing:
    lines = read_lines(path, hints)
    if sum(map(bool, lines)) > MAX_ROWS + 1:  # and a header
        raise CorpusError(f"{path} {TOO_MANY_ROWS}")
    long = []
    for place, line in enumerate(lines):
        if len(line) > MAX_LINE:
            detail = f"{len(line):,} characters, over the limit of {MAX_LINE:,}; give a row a line"
            long.append(Skip(place + 1, line[:20], "line too long", detail))
            lines[place] = ""
    text = "\n".join(lines)
    if long and not text.strip():
        raise CorpusError(f"{path}, line {long[0].line}: {long[0].detail}.")
    if hints.layout == "nemo" or manifests.looks_like(text):
        listing = manifests.read(text, index, hints)
    else:
        listing = tables.read(path, text, index, hints)
    return Listing(listing.description, chain(listing.rows, long), path)
