"""Make a long recording from a corpus's clips, with a careless reader's faults.

python -m benchmarks.helpers.long_recording CORPUS OUT --seed 1
python -m benchmarks.helpers.long_recording CORPUS OUT --language nl --clips 330 --suffix .mp3

OUT gets the recording, its script.txt, subtitles with rough times in rough.srt, and every spoken
word in truth.json. The words' times come from aligning the corpus's own clips.
benchmarks.quality.segmentation scores `split` on the folder.
"""

import json
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pysubs2
import scipy.signal
import soxr

from benchmarks.helpers.reporting import parser_for
from fastspeech.config import DataConfig
from fastspeech.preparation import clip_audio, prepare
from fastspeech.text import Timing

RATE = 22_050
STORED_RATE = 44_100
_CODECS = {".m4a": "aac", ".mp3": "libmp3lame"}
_UNREAD = 0.05  # the share of lines that are in the script, but not in the recording
_UNWRITTEN = 0.05  # and the reverse
_RETAKEN = 0.03  # the share of lines read twice; as many again have a false start
_LEVEL = 0.05  # the RMS of the speech
_INTRODUCTION = 3  # clips


@dataclass(frozen=True)
class Line:
    """One clip, and whether it appears in the script and in the recording."""

    text: str
    samples: np.ndarray
    words: list[Timing]
    written: bool = True
    read: bool = True


def read_lines(corpus: Path, language: str, most: int | None) -> list[Line]:
    prepared, lines = prepare(DataConfig(path=corpus, language=language)), []
    for clip in prepared.clips[:most]:
        words, _ = prepared.timings(clip)
        lines.append(Line(prepared.sources[clip.id].text, clip_audio(prepared, clip) / 2, words))
    return lines


def quietest_frames(lines: list[Line]) -> np.ndarray:
    """Return the power spectrum of the quietest 4% of frames.

    In tightly cut clips those frames are partly speech, and so louder than pauses.
    """
    speech = np.concatenate([line.samples for line in lines[:60]])
    power = np.abs(scipy.signal.stft(speech, nperseg=512)[2]) ** 2
    return power[:, power.sum(axis=0) < np.percentile(power.sum(axis=0), 4)].mean(axis=1)


def pauses_between_words(lines: list[Line]) -> np.ndarray:
    """Return the power spectrum of the pauses between words. A median leaves breaths out."""
    pauses = [
        line.samples[round((before.end + 0.05) * RATE) : round((after.start - 0.05) * RATE)]
        for line in lines
        for before, after in pairwise(line.words)
        if after.start - before.end > 0.15
    ]
    spectra = [scipy.signal.stft(p, nperseg=512, boundary=None, padded=False)[2] for p in pauses]
    return np.median(np.abs(np.concatenate(spectra, axis=1)) ** 2, axis=1) / np.log(2)


_TONES = {"quietest": quietest_frames, "pauses": pauses_between_words}


def room_tone(quiet: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return half a minute of noise with the power spectrum `quiet`."""
    white = scipy.signal.stft(rng.normal(size=30 * RATE), nperseg=512)[2]
    shaped = white * np.sqrt(quiet / np.mean(np.abs(white) ** 2))[:, None]
    return scipy.signal.istft(shaped, nperseg=512)[1]


def music(seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Return plucked chords over a drum, about as loud as the speech."""
    time, beats = np.arange(RATE // 3) / RATE, []
    for _ in range(round(3 * seconds)):
        notes = 110 * 2 ** ((rng.choice([0, 3, 5, 7, 10, 12]) + np.array([0, 7, 16, 24])) / 12)
        tone = sum(np.sin(2 * np.pi * f * n * time) / n for f in notes for n in range(1, 7))
        beats.append(tone * np.exp(-4 * time) + 2 * rng.normal(size=len(time)) * np.exp(-40 * time))
    return 0.04 * np.concatenate(beats)


def retake(line: Line, broken_off: bool, rng: np.random.Generator) -> Line:
    """Return the line read a little faster or slower. A word that is cut ends in a hyphen."""
    slower = rng.uniform(0.95, 1.05)
    samples = soxr.resample(line.samples, RATE, RATE * slower)
    words = [Timing(word.text, word.start * slower, word.end * slower) for word in line.words]
    if broken_off:
        samples = samples[: round(len(samples) * rng.uniform(0.3, 0.8))]
        samples[-400:] *= np.linspace(1, 0, 400)
        end = len(samples) / RATE
        words = [
            word if word.end < end + 0.03 else Timing(f"{word.text}-", word.start, end)
            for word in words
            if word.start < end - 0.03
        ]
    return replace(line, samples=samples, words=words)


class SimulatedReading:
    """A reading of the lines. Consuming `sounds` fills in `truth` and `subtitles`."""

    def __init__(
        self, lines: list[Line], seed: int, misread: float = 0.0, tone: str = "quietest"
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._tone = room_tone(_TONES[tone](lines), rng)
        share = (rng.permutation(len(lines)) / len(lines)).tolist()
        self.lines = [
            replace(
                line,
                written=number >= _INTRODUCTION and s >= _UNWRITTEN,
                read=s < 1 - _UNREAD,
                text=self._misprinted(line, lines)
                if misread and 0 <= s - 0.1 < misread
                else line.text,
            )
            for number, (line, s) in enumerate(zip(lines, share, strict=True))
        ]
        self._misread = {n for n, line in enumerate(lines) if line.text != self.lines[n].text}
        # Each word's start, end and text, and its place in the script if it has one.
        self.truth: list[tuple[float, float, str, str | None]] = []
        self.subtitles, self._seconds = pysubs2.SSAFile(), 0.0

    def _misprinted(self, line: Line, lines: list[Line]) -> str:
        """Return the line's text with one word changed, added or left out."""
        words, other = line.text.split(), lines[self._rng.integers(len(lines))].words
        place, word = self._rng.integers(len(words)), other[self._rng.integers(len(other))].text
        choices = [[word], [word, words[place]], []]
        words[place : place + 1] = choices[self._rng.integers(3)]
        return " ".join(words)

    def sounds(self) -> Iterator[np.ndarray]:
        for sound in self._sounds():
            self._seconds += len(sound) / RATE
            yield sound

    def _sounds(self) -> Iterator[np.ndarray]:
        rng = self._rng
        for number, line in enumerate(self.lines):
            if number in (0, len(self.lines) // 2):
                yield from (music(8, rng), self._pause())
            takes = [line] if line.read else []
            chance = rng.random()
            if line.read and chance < 2 * _RETAKEN:
                takes.insert(0, retake(line, chance < _RETAKEN, rng))
            start = self._seconds
            for take in takes:
                start, counts = self._seconds, line.written and number not in self._misread
                for index, word in enumerate(take.words):
                    place = f"{number}.{index}" if counts else None
                    self.truth.append((start + word.start, start + word.end, word.text, place))
                yield from (take.samples, self._pause())
            if line.written:
                self._subtitle(line, start)

    def _pause(self) -> np.ndarray:
        """Return room tone of a random length. Each clip adds up to 0.1 s at either end."""
        length = round(RATE * np.clip(self._rng.lognormal(-0.9, 0.8), 0.08, 4))
        start = self._rng.integers(len(self._tone) - length)
        return self._tone[start : start + length]

    def _subtitle(self, line: Line, start: float) -> None:
        """Add the line's cues, of two short rows each, with times off by up to half a second."""
        rows, place = textwrap.wrap(line.text, 42), 0
        pace = len(line.samples) / RATE / len(line.text) if line.read else 0.0
        for cue in ("\n".join(rows[first : first + 2]) for first in range(0, len(rows), 2)):
            times = start + pace * np.array([place, place := place + len(cue)])
            first, last = sorted(np.maximum(times + self._rng.uniform(-0.5, 0.5, 2), 0) * 1000)
            self.subtitles.append(pysubs2.SSAEvent(round(first), round(last), cue))

    def script(self) -> str:
        paragraphs = [""]
        for line in (line for line in self.lines if line.written):
            paragraphs[-1] += f"{line.text} "
            if len(paragraphs[-1]) > 500 and line.text.endswith("."):
                paragraphs.append("")
        return "\n\n".join(textwrap.fill(p, 72, break_on_hyphens=False) for p in paragraphs)


def noisy(sounds: Iterable[np.ndarray], decibels: float) -> Iterator[np.ndarray]:
    """Add pink noise this many decibels below the speech."""
    rng = np.random.default_rng(0)
    spectrum = np.fft.rfft(rng.normal(size=60 * RATE))
    pink = np.fft.irfft(spectrum / np.sqrt(np.maximum(np.arange(len(spectrum)), 60 * 50)))
    pink *= _LEVEL * 10 ** (-decibels / 20) / pink.std()
    for sound in sounds:
        yield sound + np.roll(pink, rng.integers(len(pink)))[: len(sound)]


def encode(path: Path, sounds: Iterable[np.ndarray]) -> None:
    """Write the sounds at 64 kbit/s, as a phone's recorder does."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream(_CODECS[path.suffix], STORED_RATE, layout="mono", bit_rate=64_000)
        assert isinstance(stream, av.AudioStream)
        for sound in sounds:
            samples = soxr.resample(sound.astype(np.float32), RATE, STORED_RATE)
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate = STORED_RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--language", default="en-us")
    parser.add_argument("--clips", type=int, help="use only this many clips")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--suffix", choices=_CODECS, default=".m4a")
    parser.add_argument("--tone", choices=_TONES, default="quietest", help="what fills the pauses")
    parser.add_argument("--noise", type=float, help="add pink noise, so many dB below the speech")
    parser.add_argument("--misread", type=float, default=0, help="share of lines misprinted")
    given = parser.parse_args()
    lines = read_lines(given.corpus, given.language, given.clips)
    reading = SimulatedReading(lines, given.seed, given.misread, given.tone)
    given.out.mkdir(parents=True)
    sounds = reading.sounds() if given.noise is None else noisy(reading.sounds(), given.noise)
    encode(given.out / f"recording{given.suffix}", sounds)
    (given.out / "script.txt").write_text(reading.script(), encoding="utf-8")
    reading.subtitles.save(str(given.out / "rough.srt"))
    (given.out / "truth.json").write_text(json.dumps(reading.truth))
    print(f"{reading.truth[-1][1] / 60:.1f} minutes")


if __name__ == "__main__":
    main()
