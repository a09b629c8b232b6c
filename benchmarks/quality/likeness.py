"""How like their speakers are the voices made from 15 seconds or two minutes of unseen readers.

pip install ".[asr,mos,similarity]"
python -m benchmarks.quality.likeness TRAIN_CLEAN_5 OUT
python -m benchmarks.quality.likeness TRAIN_CLEAN_5 OUT --tuning --ways clone --starter runs/mine

TRAIN_CLEAN_5 is that folder of Mini LibriSpeech (OpenSLR 31). A voice is made from a reader's first
clips, and says the texts of their last five. The measures are those of `evaluate`. The word error
rate also counts 20 of the bundled sentences. OUT keeps the voices.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch

from benchmarks.helpers.librispeech import REPORTED, TUNING, librispeech_clips
from benchmarks.helpers.processes import run_fastspeech
from benchmarks.helpers.reporting import describe_machine, parser_for, print_header, print_row
from benchmarks.helpers.speech import ErrorCounter, read_sentences
from benchmarks.quality import melody
from fastspeech import Voice
from fastspeech.audio import MelSettings, read_recording
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.evaluation.pitch import pitch_range
from fastspeech.evaluation.similarity import MAX_REFERENCES, SpeakerEncoder, similarity

SETTINGS = MelSettings()
RATE = SETTINGS.sample_rate
WAYS = {
    "nothing": 0,
    "clone": 15,
    "15s": 15,
    "2min": 120,
}  # and the seconds of speech that each has
_TEST_CLIPS = 5
_EVERYDAY = 20
_FORMATS = {
    "Time, s": ".1f",
    "Similarity": ".3f",
    "MOS": ".2f",
    "MOS below the recordings'": ".2f",
    "WER": ".1%",
    "Pitch range": ".0%",
}


@dataclass(frozen=True)
class Reader:
    """One reader's clips, as paths and texts."""

    given: Sequence[tuple[Path, str]]  # to make voices from
    unseen: Sequence[tuple[Path, str]]

    @classmethod
    def of(cls, folder: Path) -> "Reader":
        clips = [(audio, text) for audio, _, text in librispeech_clips(folder)]
        return cls(clips[1:-_TEST_CLIPS], clips[-_TEST_CLIPS:])  # the first is a chapter's title

    def write_reference(self, path: Path, seconds: float) -> Path:
        samples = np.concatenate([_samples(audio) for audio, _ in self.given[:8]])
        soundfile.write(path, samples[: round(seconds * RATE)], RATE)
        return path

    def write_corpus(self, folder: Path, seconds: float) -> Path:
        """Write the first clips, as many as come nearest to `seconds`."""
        ends = np.array([*accumulate(soundfile.info(audio).duration for audio, _ in self.given)])
        clips = self.given[: np.abs(ends - seconds).argmin() + 1]
        (folder / "wavs").mkdir(parents=True)
        for audio, _ in clips:
            shutil.copy(audio, folder / "wavs")
        rows = "".join(f"{audio.stem}|{text}\n" for audio, text in clips)
        (folder / "metadata.csv").write_text(rows, "utf-8")
        return folder


def _samples(path: Path) -> np.ndarray:
    return read_recording(path, RATE).samples


class Judges:
    """The four measures. What they find in a reader's recordings is worked out once."""

    def __init__(self) -> None:
        self._encoder, self._mos = SpeakerEncoder(), MosPredictor()
        self._errors = ErrorCounter("en-us")
        self._known: dict[Path, tuple[list[np.ndarray], list[np.ndarray], float]] = {}

    def score(self, voice: Voice, reader: Reader, **options: Any) -> list[float]:
        """Return the voice's figures, in the order of the table's columns after the time."""
        references, pitches, their_mos = self._recordings(reader)
        texts = [text for _, text in reader.unseen] + read_sentences()[:_EVERYDAY]
        spoken = [voice.speak(text, **options).audio for text in texts]
        wer = self._errors.count(texts, [(audio, RATE) for audio in spoken]).wer
        spoken = spoken[:_TEST_CLIPS]
        likeness = [similarity(self._encoder.embed(x, RATE), references) or 0 for x in spoken]
        mos = float(np.mean([self._mos.score(audio, RATE) for audio in spoken]))
        share = pitch_range([track_pitch(audio, SETTINGS) for audio in spoken], pitches)
        return [float(np.mean(likeness)), mos, their_mos - mos, wer, share or 0]

    def _recordings(self, reader: Reader) -> tuple[list[np.ndarray], list[np.ndarray], float]:
        if (key := reader.unseen[0][0]) not in self._known:
            unseen = [_samples(audio) for audio, _ in reader.unseen]
            others = reader.given[-MAX_REFERENCES:]
            self._known[key] = (
                [self._encoder.embed(_samples(audio), RATE) for audio, _ in others],
                [track_pitch(audio, SETTINGS) for audio in unseen],
                float(np.mean([self._mos.score(audio, RATE) for audio in unseen])),
            )
        return self._known[key]


def _make(
    way: str, reader: Reader, folder: Path, starter: str, keys: Sequence[str]
) -> tuple[Voice, float]:
    """Return a voice, and the seconds that its whole command took."""
    if way == "nothing":  # the starter's own speaker shows what the texts themselves cost
        return Voice.load(starter), 0.0
    folder.mkdir(parents=True)
    if way == "clone":
        reference = reader.write_reference(folder / "reference.flac", WAYS[way])
        command = f"reference={reference}", "text=Hello.", f"out={folder / 'hello.wav'}"
        usage = run_fastspeech("infer", f"ckpt={starter}", *command)
        return Voice.load(starter).clone(reference), usage.seconds
    corpus = reader.write_corpus(folder / "corpus", WAYS[way])
    command = (
        f"data.path={corpus}",
        f"data.cache_dir={folder / 'cache'}",
        f"run_dir={folder / 'run'}",
    )
    usage = run_fastspeech("train", f"init_from={starter}", *command, *keys)
    return Voice.load(folder / "run"), usage.seconds


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("keys", nargs="*", help="settings for train.py, as key=value")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=[*WAYS])
    parser.add_argument("--starter", default="starter", help="the voice to start from")
    parser.add_argument("--tuning", action="store_true", help="use the readers kept for tuning")
    given = parser.parse_intermixed_args()

    names, judges = TUNING if given.tuning else REPORTED, Judges()
    print(describe_machine(torch.device("cpu")), end="\n\n")
    print_header("From", "Reader", *_FORMATS, *melody.COLUMNS)
    for way in given.ways:
        rows = []
        for name in names:
            reader = Reader.of(given.corpus / name)
            voice, seconds = _make(way, reader, given.out / way / name, given.starter, given.keys)
            rows.append([seconds, *judges.score(voice, reader)])
            figures = map(format, rows[-1], _FORMATS.values())
            print_row(way, name, *figures, *melody.measure(voice, seeds=[0]))
        print_row(way, "Mean", *map(format, np.mean(rows, axis=0), _FORMATS.values()))


if __name__ == "__main__":
    main()
