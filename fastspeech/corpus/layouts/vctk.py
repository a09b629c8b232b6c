"""VCTK: `txt/<speaker>/<id>.txt`, and `wav48_silence_trimmed/<speaker>/<id>_mic1.flac`."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip, Skip
from fastspeech.corpus.layouts.audio_index import AUDIO_FOLDERS, AUDIO_SUFFIXES, walk
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.rows import Listing, paired_clip

log = logging.getLogger(__name__)

_FOLDERS = ("wav48_silence_trimmed", "wav48", *AUDIO_FOLDERS)
_MICROPHONE = re.compile(r"_mic\d$")


def read(root: Path, hints: Hints) -> Listing | None:
    """Read VCTK's folders in `root` or in one folder of it, or return None if there are none."""
    homes = [root] if (root / "txt").is_dir() else [path.parent for path in root.glob("*/txt/")]
    audio = [home / name for home in homes for name in _FOLDERS if (home / name).is_dir()]
    if len(homes) != 1 or not audio:
        return None
    return Listing("VCTK", _clips(homes[0] / "txt", audio[0], hints))


def _files(root: Path, suffixes: tuple[str, ...]) -> Iterator[tuple[tuple[str, str], Path]]:
    for folder, names in walk(root):
        speaker = DEFAULT_SPEAKER if folder == root else folder.name
        for name in names:
            if name.lower().endswith(suffixes):
                yield (speaker, _MICROPHONE.sub("", name.rpartition(".")[0])), folder / name


def _clips(text_folder: Path, audio_folder: Path, hints: Hints) -> Iterator[Clip | Skip]:
    texts, takes = dict(_files(text_folder, (".txt",))), list(_files(audio_folder, AUDIO_SUFFIXES))
    recordings = dict(reversed(takes))  # the first by name wins, which is mic1
    if spare := len(takes) - len(recordings):
        log.info(f"{spare} files are a second microphone's copy of a clip, and are not used.")
    for key in sorted(recordings.keys() | texts.keys()):
        yield paired_clip(key[1], recordings.get(key), texts.get(key), key[0], hints)
