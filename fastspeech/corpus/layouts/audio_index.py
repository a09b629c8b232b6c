"""Finding the recording that a metadata row names."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from fastspeech.audio.decoding import SUFFIXES as AUDIO_SUFFIXES

log = logging.getLogger(__name__)

# Where a clip is in one of these and in another format, the other is what it was made from.
CLIP_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus")
AUDIO_FOLDERS = ("wavs", "wav", "clips", "audio")

_Parts = tuple[str, ...]


def _left_out(error: OSError) -> None:
    if isinstance(error, PermissionError):
        log.warning(f"{error.filename} may not be read, so its files are left out.")


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder with its files' names, in order, without hidden folders or `._` files."""
    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=_left_out, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name[0] != "." and os.path.realpath(Path(folder, name)) not in visited
        )
        yield Path(folder), sorted(name for name in names if not name.startswith("._"))


class FileIndex:
    """The files of some kinds under a folder, by name. A look-up does not slow with size."""

    def __init__(self, root: Path, suffixes: tuple[str, ...]) -> None:
        self.root, self._suffixes = root, suffixes
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for folder, names in walk(root):
            for name in names:
                if name.lower().endswith(suffixes):
                    self._by_stem[self._parts(name)[-1].casefold()].append(folder / name)
        # For a stem that several files share, made when first needed.
        self._by_tail: dict[str, dict[_Parts, list[Path]]] = {}
        self._best: dict[tuple[str, _Parts, str], dict[str, list[Path]]] = {}

    def __len__(self) -> int:
        return len(self._by_stem)

    def _parts(self, name: str) -> _Parts:
        """Split a path from any system into parts, with no suffix. macOS decomposes accents."""
        if name.lower().endswith(self._suffixes):
            name = name.rpartition(".")[0] or name
        parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
        return tuple(part for part in parts if part not in ("", "."))

    def find(self, name: str, speaker: str = "") -> list[Path]:
        """Return the files that fit `name` best, which may lack a suffix or be another machine's.

        Among equals, one under a folder named `speaker` wins.
        """
        wanted = self._parts(name)
        stem = wanted[-1].casefold() if wanted else ""
        candidates = self._by_stem.get(stem, [])
        if len(candidates) < 2:
            return candidates
        tails = self._tails(stem)
        tail = next(wanted[i:] for i in range(len(wanted) + 1) if wanted[i:] in tails)
        if len(tails[tail]) == 1:
            return tails[tail]
        suffix = next((s for s in self._suffixes if name.lower().endswith(s)), "")
        if (stem, tail, suffix) not in self._best:
            self._best[stem, tail, suffix] = self._best_by_folder(tails[tail], suffix)
        best = self._best[stem, tail, suffix]
        return best.get(speaker) or best[""]

    def _tails(self, stem: str) -> dict[_Parts, list[Path]]:
        """Return the files with this stem, under each ending of their paths."""
        if stem not in self._by_tail:
            tails = self._by_tail[stem] = defaultdict[_Parts, list[Path]](list)
            for path in self._by_stem[stem]:
                parts = self._parts(str(path))
                # No tail need reach above the root's own name: all the files share what is there.
                for start in range(len(self._parts(str(self.root.parent))), len(parts) + 1):
                    tails[parts[start:]].append(path)
        return self._by_tail[stem]

    def _best_by_folder(self, paths: Sequence[Path], suffix: str) -> dict[str, list[Path]]:
        """Return the best of `paths` under "", and again under each folder above them.

        The best have the suffix asked for, then a clip's format, then lie in `wavs/`.
        """
        homes = {self.root / "wavs": 2, self.root / "wav": 1}
        fits = [
            (extension == suffix, extension in CLIP_SUFFIXES, homes.get(path.parent, 0))
            for path in paths
            for extension in [path.suffix.lower()]
        ]
        best, by_folder = max(fits), defaultdict(list)
        for path, fit in zip(paths, fits, strict=True):
            if fit == best:
                for folder in {"", *path.parts[len(self.root.parts) : -1]}:
                    by_folder[folder].append(path)
        return by_folder


class AudioIndex(FileIndex):
    """The recordings under a corpus folder. A relative path may also start from `elsewhere`."""

    def __init__(self, root: Path, elsewhere: Sequence[Path] = ()) -> None:
        super().__init__(root, AUDIO_SUFFIXES)
        self._starts = [root, *elsewhere]

    def find(self, name: str, speaker: str = "") -> list[Path]:
        if name.lower().endswith(AUDIO_SUFFIXES):
            for start in self._starts:
                # os.path.isfile, unlike Path.is_file, accepts a whole sentence as a name.
                if os.path.isfile(path := start / name):  # noqa: PTH113
                    return [path]
        # Lists made for VCTK's first release name its takes without the microphone.
        return super().find(name, speaker) or super().find("/".join(self._parts(name)) + "_mic1")

    def has(self, name: str) -> bool:
        return bool(self.find(name))

    def clip_id(self, path: Path) -> str:
        """Return a recording's id, which is safe as a relative path: `wavs/a1.wav` is `a1`."""
        depth = len(self.root.parts)
        *folders, _ = path.parts[depth:] or ("",)
        outside = path.parts[:depth] != self.root.parts or path.anchor != self.root.anchor
        if outside or ".." in folders:
            return f"{path.parent.name.strip('.') or 'clips'}/{path.stem}"
        if folders and folders[0] in AUDIO_FOLDERS:
            del folders[0]
        return "/".join([*folders, path.stem])
