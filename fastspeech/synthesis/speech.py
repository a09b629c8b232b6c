"""Synthesised speech."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fastspeech.audio import MelSettings, encoding
from fastspeech.audio.io import limit
from fastspeech.common import files
from fastspeech.text import Timing


@dataclass(frozen=True)
class Speech:
    """Audio, with its mel spectrogram and the times of its words and phones."""

    audio: np.ndarray  # [samples] float32, within -1 to 1
    mel: np.ndarray  # [bands, frames] log-mel
    settings: MelSettings
    spoken: str
    words: list[Timing]
    phones: list[Timing]
    # The text as it was written, in pieces with their punctuation and spaces: "$4, " is one.
    written: list[Timing] = field(default_factory=list)
    # What the caller should be told, such as characters that were left out.
    notices: list[str] = field(default_factory=list)
    # The title of each chapter that starts here, with the moment at which it does.
    chapters: list[Timing] = field(default_factory=list)

    @property
    def sample_rate(self) -> int:
        return self.settings.sample_rate

    @property
    def seconds(self) -> float:
        return len(self.audio) / self.sample_rate

    def later_by(self, seconds: float) -> "Speech":
        """Return a copy whose times are all this many seconds later."""

        def moved(tier: list[Timing]) -> list[Timing]:
            return [Timing(t.text, t.start + seconds, t.end + seconds) for t in tier]

        return replace(
            self,
            words=moved(self.words),
            phones=moved(self.phones),
            written=moved(self.written),
            chapters=moved(self.chapters),
        )

    @classmethod
    def join(cls, parts: Sequence["Speech"]) -> "Speech":
        """Concatenate speech, counting its times from the start of the first part."""
        starts = np.cumsum([0] + [len(part.audio) for part in parts[:-1]]).tolist()
        moved = [p.later_by(start / p.sample_rate) for p, start in zip(parts, starts, strict=True)]
        audio = np.zeros(sum(len(part.audio) for part in parts), parts[0].audio.dtype)
        for part, start in zip(parts, starts, strict=True):
            if part.audio.any():  # the pages of a long silence are never touched
                audio[start : start + len(part.audio)] = part.audio
        return cls(
            audio,
            np.concatenate([part.mel for part in parts], axis=1),
            parts[0].settings,
            " ".join(part.spoken for part in parts if part.spoken),
            [word for part in moved for word in part.words],
            [phone for part in moved for phone in part.phones],
            [piece for part in moved for piece in part.written],
            list(dict.fromkeys(notice for part in parts for notice in part.notices)),
            [chapter for part in moved for chapter in part.chapters],
        )

    def to_bytes(self, format: str = "wav", sample_rate: int | None = None) -> bytes:
        """Encode the audio as a whole file, in any format that `save` writes."""
        blocks = [limit(self.audio)]
        return encoding.encode(blocks, format, self.sample_rate, sample_rate, synthetic=True)

    def save(
        self,
        path: str | Path,
        *,
        sample_rate: int | None = None,
        side_files: bool = True,
        overwrite: bool = False,
    ) -> None:
        """Write audio in the suffix's format, and beside it a .npy, .json, .srt, .vtt and .png.

        Only with `overwrite` does it replace a side file that it did not write.
        """
        from fastspeech.synthesis.outputs.saving import save

        save([self], files.as_path(path), self.settings, sample_rate, side_files, overwrite)
