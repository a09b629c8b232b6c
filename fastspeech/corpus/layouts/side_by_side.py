"""LibriTTS and MFA: each recording has its transcript beside it, and folders are speakers."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip
from fastspeech.corpus.layouts.audio_index import AUDIO_SUFFIXES, CLIP_SUFFIXES, walk
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import Listing, names_a_speaker, paired_clip

NAME = "transcripts beside their audio"
SUFFIXES = (".normalized.txt", ".lab", ".original.txt", ".txt")  # the best first
_NOT_A_CLIP = re.compile(r"readme|licen[sc]e|notes?|speakers?|.*\.trans", re.IGNORECASE)

_Pair = tuple[str, str | None, str | None]  # a stem, and the names of its audio and its transcript


def read(root: Path, hints: Hints) -> Listing | None:
    """Read the pairs of files under `root`, or return None if no recording has a transcript."""
    folders = {folder: pairs for folder, names in walk(root) if (pairs := _pairs(names))}
    if not any(audio and text for pairs in folders.values() for _, audio, text in pairs):
        return None
    return Listing(NAME, _clips(root, folders, hints))


def _pairs(names: list[str]) -> list[_Pair]:
    """Pair one folder's recordings and transcripts by stem, keeping those that lack a partner."""
    recordings = [name for name in names if name.lower().endswith(AUDIO_SUFFIXES)]
    if not recordings:
        return []
    converted = {n.rpartition(".")[0] for n in recordings if n.lower().endswith(CLIP_SUFFIXES)}
    recordings = [
        name
        for name in recordings
        if name.lower().endswith(CLIP_SUFFIXES) or name.rpartition(".")[0] not in converted
    ]
    found = []
    for name in names:
        for rank, suffix in enumerate(SUFFIXES):
            if name.lower().endswith(suffix):
                stem = name[: -len(suffix)]
                if stem.lower().endswith(AUDIO_SUFFIXES):  # as in a1.wav.txt
                    stem = stem.rpartition(".")[0]
                found.append((rank, stem, name))
                break
    texts = {stem: name for _, stem, name in sorted(found, reverse=True)}
    stems = [name.rpartition(".")[0] for name in recordings]
    unheard = sorted(stem for stem in texts.keys() - stems if not _NOT_A_CLIP.fullmatch(stem))
    return [
        *((stem, name, texts.get(stem)) for stem, name in zip(stems, recordings, strict=True)),
        *((stem, None, texts[stem]) for stem in unheard),
    ]


def _clips(root: Path, folders: dict[Path, list[_Pair]], hints: Hints) -> Iterator[Clip | Skip]:
    named = {f: list(filter(names_a_speaker, f.relative_to(root).parts)) for f in folders}
    # A folder that holds all the others, such as an archive's own, is no speaker.
    depths = zip(*named.values(), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, depths)))
    for folder, pairs in folders.items():
        speaker = (named[folder][shared:] or named[folder][-1:] or [DEFAULT_SPEAKER])[0]
        reader, chapter = folder.absolute().parent.name, folder.absolute().name
        for stem, audio, text in pairs:
            libritts = stem.replace("-", "_").startswith(f"{reader}_{chapter}_")
            paths = [folder / name if name else None for name in (audio, text)]
            yield paired_clip(stem, paths[0], paths[1], reader if libritts else speaker, hints)
