"""The texts, recordings and voices that are timed, and the ways to run each contender."""

import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.helpers import speech
from benchmarks.helpers.librispeech import librispeech_clips
from benchmarks.helpers.processes import Usage, run_command
from fastspeech.audio import read_recording
from fastspeech.common import files
from fastspeech.corpus.layouts import read_corpus
from tools.piper_corpus import download_voice

SENTENCE = "The ferry leaves at noon, so we have time for a walk along the harbour."
FIFTY_WORDS = (
    "The old grey stone house at the far end of the long narrow lane behind the village church "
    "had stood empty for nearly twenty years before a young family from the busy city finally "
    "bought it for a very small sum of money late in the cold wet autumn season."
)
OURS = (sys.executable, "-m", "fastspeech")
BOOK_WORDS = 10_000
_RATE = 16_000
_CLIPS_A_READER = 6
_SMALL_CLIPS = 6

Row = tuple[Path, str, str]  # a clip's audio, speaker and text


@dataclass
class Inputs:
    """What the command line gave, and what is made from that in `folder` as it is needed."""

    folder: Path
    corpus: Path | None
    librispeech: Path | None
    other: Sequence[str] | None
    only: str
    rounds: int

    def wants(self, row: str) -> bool:
        return bool(re.search(self.only, row, re.IGNORECASE))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def run(
        self, command: Sequence[str], *keys: str, cache: Path | None = None, code: int = 0
    ) -> Usage:
        """Run a command in a new folder, which `{out}` in a key stands for.

        Unless a `cache` is given, each install has one that keeps its compiled code.
        """
        out = self.new_folder()
        cache = cache or self.folder / ("ours" if command == OURS else "other")
        places = {"FASTSPEECH_CACHE": str(cache), "FASTSPEECH_DATA": str(out / "data")}
        self.last_out = out
        arguments = (key.replace("{out}", str(out)) for key in keys)
        return run_command(*command, *arguments, variables=places, code=code)

    def piper(self, text: Path) -> Usage:
        command = sys.executable, "-m", "piper", "-m", str(download_voice())
        return self.run(command, "-i", str(text), "-f", "{out}/speech.wav")

    def text_file(self, text: str) -> Path:
        (path := self.new_folder() / "text.txt").write_text(text, "utf-8")
        return path

    @cached_property
    def book(self) -> str:
        """Sentences of many kinds, of which none comes twice."""
        lines = speech.read_sentences(Path(__file__).parents[3] / "data/starter_sentences.txt")
        count = np.searchsorted(np.cumsum([len(line.split()) for line in lines[::3]]), BOOK_WORDS)
        return " ".join(lines[::3][:count])

    @cached_property
    def large_corpus(self) -> Path:
        return self.corpus or files.bundled("data/demo")

    @cached_property
    def rows(self) -> list[Row]:
        return [(c.audio, c.speaker, c.text) for c in read_corpus(self.large_corpus)[0]]

    @cached_property
    def small_corpus(self) -> Path:
        return self._corpus_of(self.rows[:_SMALL_CLIPS])

    @cached_property
    def readers(self) -> list[Row]:
        """A few clips of each of LibriSpeech's readers."""
        assert self.librispeech is not None
        return [
            (audio, f"reader{folder.name}", text)
            for folder in sorted(self.librispeech.iterdir())
            for audio, _, text in islice(librispeech_clips(folder), _CLIPS_A_READER)
        ]

    @cached_property
    def many_speakers(self) -> Path:
        return self._corpus_of(self.readers)

    def recording_of(self, rows: Sequence[Row]) -> Path:
        """Join clips into one file, with a script beside it."""
        clips = (read_recording(audio, _RATE).samples for audio, _, _ in rows)
        path = self.new_folder() / "recording.flac"
        soundfile.write(path, np.concatenate([np.pad(x, (0, _RATE // 3)) for x in clips]), _RATE)
        path.with_suffix(".txt").write_text("\n".join(text for *_, text in rows), "utf-8")
        return path

    @cached_property
    def small_voice(self) -> Path:
        """A `small` voice, from a short run on the corpus."""
        keys = f"data.path={self.large_corpus}", "init_from=null", "train.max_steps=300"
        self.run(OURS, "train", *keys, "run_dir={out}/run")
        return self.last_out / "run"

    def _corpus_of(self, rows: Sequence[Row]) -> Path:
        (wavs := self.new_folder() / "wavs").mkdir()
        for audio, _, _ in rows:
            shutil.copy(audio, wavs)
        lines = (f"{audio.stem}|{speaker}|{text}\n" for audio, speaker, text in rows)
        (wavs.parent / "metadata.csv").write_text("audio|speaker|text\n" + "".join(lines), "utf-8")
        return wavs.parent
