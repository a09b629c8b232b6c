"""Where speech is written, and which of the files that are there may be replaced."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fastspeech.common import ownership
from fastspeech.common.listing import first_few
from fastspeech.config.synthesis import AUDIO_FORMATS

log = logging.getLogger(__name__)

SIDE_SUFFIXES = (".npy", ".json", ".srt", ".vtt", ".png")
_LINE = re.compile(rf"\d{{4,}}\.(?:{'|'.join(AUDIO_FORMATS)}|npy|json|srt|vtt|png)")
# The timings end with the digest of each file that was written with them, and of their own text.
_SEAL = re.compile(rb',\n "files": (\{[^{}]*\})\n\}\n\Z')
_TAIL = 1024


def seal(timings: Path, digests: Mapping[str, str]) -> None:
    """Close the JSON object in `timings`. `digests` has those of the other files, by suffix."""
    listed = json.dumps({**digests, ".json": ownership.digest(timings)})
    with timings.open("ab") as file:
        file.write(f',\n "files": {listed}\n}}\n'.encode())


@dataclass(frozen=True)
class Destination:
    """An audio file that is to be written, and the side files that share its stem."""

    audio: Path

    @property
    def side_files(self) -> list[Path]:
        return [self.audio.with_suffix(suffix) for suffix in SIDE_SUFFIXES]

    def require_replaceable(
        self,
        paths: Iterable[Path],
        remedy: str,
        inputs: Sequence[Path] = (),
        overwrite: bool = False,
    ) -> None:
        """Raise `ConfigError` if any of `paths` is an input, or a file of the user's."""
        self.record_sealed_timings()
        ownership.require_replaceable(paths, remedy, inputs, overwrite)

    def record_sealed_timings(self) -> None:
        """Record the timings as ours if their seal holds. Earlier releases recorded the rest."""
        (sealed, size), timings = self._seal(), self.audio.with_suffix(".json")
        if sealed and sealed.get(".json") == ownership.digest(timings, size):
            ownership.record(timings)

    def outdated_by_new_audio(self) -> list[Path]:
        """Return the side files of the audio that is there now."""
        if self.audio.suffix not in self._seal()[0]:
            return []
        self.record_sealed_timings()
        return list(filter(ownership.is_ours, self.side_files))

    def _seal(self) -> tuple[dict[str, str], int]:
        """Return the digests, and the bytes before them. A book's timings are too long to parse."""
        if not (timings := self.audio.with_suffix(".json")).is_file():
            return {}, 0
        with timings.open("rb") as file:
            file.seek(max((size := timings.stat().st_size) - _TAIL, 0))
            found = _SEAL.search(file.read())
        pairs = re.findall(r'"(\.\w+)": "(\w+)"', found[1].decode("latin-1")) if found else []
        return dict(pairs), size - len(found[0]) if found else size


def remove_other_lines(folder: Path, written: Iterable[Path], inputs: Sequence[Path]) -> None:
    """Remove what an earlier run wrote in `folder`, for lines that this one has not written."""
    current = {file for audio in written for file in (audio, *Destination(audio).side_files)}
    numbered = (path for path in sorted(folder.glob("[0-9]*.*")) if _LINE.fullmatch(path.name))
    others = [p for p in numbered if p not in current and not any(map(p.samefile, inputs))]
    for path in others:
        if path.suffix == ".json":
            Destination(path).record_sealed_timings()
    stale = set(filter(ownership.is_ours, others))
    for path in stale:
        path.unlink()
    if stale:
        numbers = first_few(sorted({path.stem for path in stale}))
        log.info(f"Removed an earlier run's files for {numbers}.")
    if kept := [path.name for path in others if path not in stale]:
        log.warning(f"These are not from this text, and are kept as yours: {first_few(kept, 5)}")
