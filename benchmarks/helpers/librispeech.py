"""LibriSpeech's clips, and the readers of `train-clean-5` that no bundled model learns from."""

from collections.abc import Iterator
from pathlib import Path

# Each set has as many women as men. Settings are chosen on the first, and reported on the second.
TUNING = ("32", "1970", "1867", "3664")
REPORTED = ("19", "226", "1737", "3242", "6848", "7312")
HELD_OUT = TUNING + REPORTED


def librispeech_clips(folder: Path) -> Iterator[tuple[Path, str, str]]:
    """Yield each recording under `folder`, with its reader and its text as a sentence."""
    for transcript in sorted(folder.rglob("*.trans.txt")):
        for line in transcript.read_text("utf-8").splitlines():
            name, _, text = line.partition(" ")
            yield transcript.with_name(f"{name}.flac"), name.split("-")[0], f"{text.capitalize()}."
