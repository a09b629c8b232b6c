"""The feature cache: one folder for a prepared corpus, read through memory maps."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.text import Phone

# Part of the cache key. Raise it when the format, or any result stored in it, changes.
CACHE_VERSION = 3
MEL_FILE, PHONES_FILE, FILTERBANK_FILE = "mel.f16", "phones.bin", "filterbank.npy"
_INDEX_FILE = "index.json"
MEL_TYPE = np.dtype("<f2")
PHONE_TYPE = np.dtype(
    [
        ("symbol", "<i2"),  # an index into the corpus's symbols
        ("stress", "<i2"),
        ("word", "<i2"),
        ("duration", "<i2"),  # frames
        ("pitch", "<f4"),  # semitones above 1 Hz; NaN with no frames, or in a clip with no voicing
        ("energy", "<f4"),  # decibels; NaN with no frames
    ]
)


@dataclass(frozen=True)
class PreparedClip:
    id: str
    speaker: str
    words: Sequence[str]
    seconds: float  # after trimming
    misfit: float  # log likelihood a frame lost by following the transcript
    first_frame: int
    frames: int
    first_phone: int
    phones: int
    offset: float = 0.0  # seconds trimmed from the start: a whole number of frames
    gain: float = 0.0  # decibels added by levelling
    source_seconds: float = 0.0  # before trimming
    loudness: float = 0.0  # of the speech before levelling, in dB of full scale
    clipped: float = 0.0  # the share of samples
    longest_silence: float = 0.0  # seconds, between the first sound and the last
    pitch: float | None = None  # the median in hertz; None if nothing is voiced
    digest: str = ""  # of the decoded samples
    mismatch: float = 1.0  # the misfit, comparable across speakers and lengths; 1 is usual
    fallback: str = ""  # with data.alignments: why the built-in aligner placed its words


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` only if it is finished. Hold a lock."""
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        yield partial
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_index(
    folder: Path,
    content: str,
    settings: MelSettings,
    language: str,
    symbols: Sequence[str],
    clips: Sequence[PreparedClip],
    skips: Sequence[Skip],
) -> None:
    index = {
        "version": CACHE_VERSION,
        "content": content,
        "settings": asdict(settings),
        "language": language,
        "symbols": symbols,
        "clips": [vars(clip) for clip in clips],
        "skips": [asdict(skip) for skip in skips],
    }
    (folder / _INDEX_FILE).write_text(json.dumps(index), encoding="utf-8")


def _mapped(path: Path, dtype: np.dtype, *shape: int) -> np.ndarray:
    return np.memmap(path, dtype, "r", shape=shape) if shape[0] else np.empty(shape, dtype)


class PreparedCorpus:
    """Raises `OSError` or `ValueError` if a file in `folder` is missing or has the wrong size."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / _INDEX_FILE).read_text(encoding="utf-8"))
        self.folder = folder
        self.content: str = index["content"]  # a digest of the audio, texts and language
        self.settings = MelSettings(**index["settings"])
        self.language: str = index["language"]
        self.symbols: list[str] = index["symbols"]
        self.clips = [PreparedClip(**clip) for clip in index["clips"]]
        self.skips = [Skip(**skip) for skip in index["skips"]]
        self.filterbank: np.ndarray = np.load(folder / FILTERBANK_FILE)
        self.sources: dict[str, Clip] = {}  # each clip's row, by id; `prepare` fills it
        frames = max((clip.first_frame + clip.frames for clip in self.clips), default=0)
        phones = max((clip.first_phone + clip.phones for clip in self.clips), default=0)
        self._mel = _mapped(folder / MEL_FILE, MEL_TYPE, frames, self.settings.bands)
        self._phones = _mapped(folder / PHONES_FILE, PHONE_TYPE, phones)

    @property
    def seconds(self) -> float:
        return sum(clip.seconds for clip in self.clips)

    def mel(self, clip: PreparedClip) -> np.ndarray:
        """`[frames, bands]` in float16."""
        return np.asarray(self._mel[clip.first_frame : clip.first_frame + clip.frames])

    def measurements(self, clip: PreparedClip) -> np.ndarray:
        """`[phones]` records of `PHONE_TYPE`."""
        return np.asarray(self._phones[clip.first_phone : clip.first_phone + clip.phones])

    def phones(self, clip: PreparedClip) -> list[Phone]:
        records = self.measurements(clip)[["symbol", "stress", "word"]].tolist()
        return [Phone(self.symbols[symbol], stress, word) for symbol, stress, word in records]
