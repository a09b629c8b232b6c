"""The feature cache: one folder for a prepared corpus, read through memory maps."""

import copy
import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.common import files
from fastspeech.common.arrays import Array
from fastspeech.common.speaker_names import own_name
from fastspeech.corpus.cache.storage import ArrayLayout
from fastspeech.corpus.clips import DEFAULT_SPEAKER, OWN_SPEAKER, Clip, Skip
from fastspeech.text import Phone, Timing, timings

# Part of the cache key. Raise it when the format, or any result stored in it, changes.
CACHE_VERSION = 9
MEL, PHONES = "mel", "phones"  # the arrays that every corpus has
FEATURES = "features"  # by frame: envelope, aperiodicity, voicing and pitch, side by side
FILTERBANK_FILE = "filterbank.npy"
_INDEX_FILE = "index.json"
_COST_KEY = "misfit"  # what the index calls a clip's `alignment_cost`
MEL_TYPE = np.dtype("<f2")  # it halves the reading, and rounds a log-mel by at most 0.004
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
    """A clip's entry in the cache's index: where its arrays are, and what was measured on it."""

    id: str
    speaker: str
    words: Sequence[str]
    seconds: float  # after trimming
    alignment_cost: float  # log likelihood a frame lost by following the transcript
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
    mismatch: float = 1.0  # the alignment cost, evened across speakers and lengths; 1 is usual
    fallback: str = ""  # with data.alignments: why the built-in aligner placed its words
    noise: float | None = None  # the steady noise, in dB relative to the speech
    hum: float | None = None  # likewise, if there is any
    mains: int | None = None  # the hum's frequency: 50 or 60
    bandwidth: float | None = None  # hertz
    doubt: float = 0.0  # that the transcript is this clip's: near 0 if it is, and near 1 if not


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` only on success. The caller holds a lock."""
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
    layouts: Mapping[str, ArrayLayout],
) -> None:
    """Write the index from which `PreparedCorpus` opens `folder`."""
    stored_as = {"alignment_cost": _COST_KEY}
    index = {
        "version": CACHE_VERSION,
        "content": content,
        "settings": asdict(settings),
        "language": language,
        "symbols": symbols,
        "arrays": {name: layout.to_json() for name, layout in layouts.items()},
        "clips": [{stored_as.get(k, k): v for k, v in vars(clip).items()} for clip in clips],
        "skips": [asdict(skip) for skip in skips],
    }
    (folder / _INDEX_FILE).write_text(json.dumps(index), encoding="utf-8")


class PreparedCorpus:
    """A corpus in the feature cache: its clips, and each clip's arrays.

    Opening raises `OSError` or `ValueError` if a file is missing or has the wrong size.
    """

    def __init__(self, folder: str | Path) -> None:
        folder = files.as_path(folder)
        index = json.loads((folder / _INDEX_FILE).read_text(encoding="utf-8"))
        self.folder = folder
        self.content: str = index["content"]  # a digest of the audio, texts and language
        self.settings = MelSettings(**index["settings"])
        self.language: str = index["language"]
        self.symbols: list[str] = index["symbols"]
        self.clips = [
            PreparedClip(alignment_cost=clip.pop(_COST_KEY), **clip) for clip in index["clips"]
        ]
        self.skips = [Skip(**skip) for skip in index["skips"]]
        self.filterbank: np.ndarray = np.load(folder / FILTERBANK_FILE)
        self.sources: dict[str, Clip] = {}  # each clip's row, by id; `prepare` fills it
        self.boundaries: str | None = None  # a digest of the TextGrids used; `prepare` fills it
        self._layouts = {
            name: ArrayLayout.from_json(plain) for name, plain in index["arrays"].items()
        }
        self._maps = {
            name: layout.mapped(folder, name, self._rows(name, self.clips[-1]).stop)
            for name, layout in self._layouts.items()
        }

    @property
    def seconds(self) -> float:
        return sum(clip.seconds for clip in self.clips)

    def for_voice(self, speakers: Collection[str]) -> "PreparedCorpus":
        """Return the corpus with its unnamed speaker called as a voice with `speakers` calls it.

        That is their `OwnName`, or else `me` if they have that name and the corpus does not.
        """
        own = own_name(speakers)
        is_me = OWN_SPEAKER in speakers and all(c.speaker != OWN_SPEAKER for c in self.clips)
        if not (own or is_me):
            return self
        renamed = copy.copy(self)
        renamed.clips = [
            replace(clip, speaker=own or OWN_SPEAKER) if clip.speaker == DEFAULT_SPEAKER else clip
            for clip in self.clips
        ]
        return renamed

    def array(self, name: str, clip: PreparedClip) -> Array[np.ndarray]:
        """Return a clip's rows of the stored array `name`."""
        return Array(self._layouts[name].axis, self._maps[name][self._rows(name, clip)])

    def mel(self, clip: PreparedClip) -> np.ndarray:
        """Return a clip's `[frames, bands]` log-mel, in float16."""
        return self.array(MEL, clip).values

    def measurements(self, clip: PreparedClip) -> np.ndarray:
        """Return a clip's `[phones]` records of `PHONE_TYPE`."""
        return self.array(PHONES, clip).values

    def phones(self, clip: PreparedClip) -> list[Phone]:
        records = self.measurements(clip)[["symbol", "stress", "word"]].tolist()
        return [Phone(self.symbols[symbol], stress, word) for symbol, stress, word in records]

    def timings(self, clip: PreparedClip) -> tuple[list[Timing], list[Timing]]:
        """Return the times of a clip's words and phones, from the start of its trimmed audio."""
        durations = self.measurements(clip)["duration"].tolist()
        return timings(clip.words, self.phones(clip), durations, self.settings.frame_seconds)

    def _rows(self, name: str, clip: PreparedClip) -> slice:
        if (axis := self._layouts[name].axis) == "phone":
            return slice(clip.first_phone, clip.first_phone + clip.phones)
        rows_a_frame = self.settings.hop if axis == "sample" else 1
        return slice(
            rows_a_frame * clip.first_frame, rows_a_frame * (clip.first_frame + clip.frames)
        )
