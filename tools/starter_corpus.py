"""The recordings that the starter voice learns from, gathered as one corpus."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.helpers.librispeech import HELD_OUT, librispeech_clips

DATA = Path(__file__).parent.parent / "data"
# Each speaker's Piper voice, and the step through the sentences that it reads.
SYNTHETIC = {"default": ("en_US-ljspeech-medium", 1), "john": ("en_US-john-medium", 3)}
_ARCTIC_SPEAKERS = ("bdl", "slt")
_ARCTIC_STEP = 3  # two speakers should not fill a tenth of the corpus
_WHISPER = "openai/whisper-base"
_WHISPER_BATCH = 8

Row = tuple[Path, str, str]  # a recording, its speaker and its text


def gather(
    folder: Path, kathleen: Path, arctic: Path, librispeech: Iterable[Path], one_clip: Path
) -> None:
    """Fill `folder` with the corpus. A part that is already there is kept."""
    parts: dict[str, Callable[[Path], Iterable[Row]]] = {
        "kathleen": lambda _: _listed(kathleen, "kathleen"),
        "arctic": lambda _: _arctic(arctic, kathleen),
        "librispeech": lambda _: _librispeech(librispeech),
        "one-clip": partial(_halves, one_clip),
        **{speaker: partial(_synthetic, speaker) for speaker in SYNTHETIC},
    }
    lists = [folder / name / "rows" for name in parts]
    for make, listed in zip(parts.values(), lists, strict=True):
        if not listed.exists():
            _write_part(listed, make)
    rows = "".join(listed.read_text("utf-8") for listed in lists)
    (folder / "metadata.csv").write_text(rows, "utf-8")


def _write_part(listed: Path, make: Callable[[Path], Iterable[Row]]) -> None:
    """Copy a part's recordings beside `listed`, which is written last."""
    part, lines = listed.parent, []
    shutil.rmtree(part, ignore_errors=True)
    (scratch := part / "scratch").mkdir(parents=True)
    for audio, speaker, text in make(scratch):
        copy = Path(shutil.copyfile(audio, part / f"{speaker}_{audio.name}"))
        lines.append(f"{part.name}/{copy.name}|{speaker}|{text}\n")
    shutil.rmtree(scratch)
    listed.write_text("".join(lines), "utf-8")


def _listed(corpus: Path, speaker: str) -> Iterator[Row]:
    """Read a corpus in LJSpeech's layout."""
    audio = {path.stem: path for path in (corpus / "wavs").iterdir()}
    for line in (corpus / "metadata.csv").read_text("utf-8").splitlines():
        name, *_, text = line.split("|")
        yield audio[name], speaker, text


def _arctic(arctic: Path, kathleen: Path) -> Iterator[Row]:
    """Read CMU Arctic, whose prompts are those that Kathleen read."""
    prompts = list(_listed(kathleen, "kathleen"))
    for first, speaker in enumerate(_ARCTIC_SPEAKERS):
        for audio, _, text in prompts[first::_ARCTIC_STEP]:
            yield arctic / speaker / f"{audio.stem}.wav", speaker, text


def _librispeech(folders: Iterable[Path]) -> Iterator[Row]:
    """Each chapter is a speaker, since a reader's room and microphone change between them."""
    for folder in folders:
        for audio, reader, text in librispeech_clips(folder):
            if reader not in HELD_OUT:
                yield audio, audio.stem.rpartition("-")[0], text


def _halves(clips: Path, scratch: Path) -> Iterator[Row]:
    """Cut each reader's one clip in two at a pause, so that each half is the other's reference."""
    from fastspeech.recognition.chunks import split_at_pauses
    from fastspeech.recognition.listener import Listener

    listener, paths = Listener(recogniser=_WHISPER), sorted(clips.iterdir())
    for start in range(0, len(paths), _WHISPER_BATCH):
        halves: dict[Path, np.ndarray] = {}
        for path in paths[start : start + _WHISPER_BATCH]:
            samples, rate = soundfile.read(path, dtype="float32")
            first = next(split_at_pauses(samples, rate, 0.65 * len(samples) / rate))
            for number, half in enumerate(np.split(samples, [len(first)])):
                halves[file := scratch / f"{path.stem}-{number}.flac"] = half
                soundfile.write(file, half, rate)
        for file, text in zip(halves, listener.hear_each([*halves.values()], rate), strict=True):
            yield file, file.name.partition("-")[0], text


def _synthetic(speaker: str, scratch: Path) -> Iterator[Row]:
    from tools.piper_corpus import read_aloud

    voice, step = SYNTHETIC[speaker]
    sentences = (DATA / "starter_sentences.txt").read_text("utf-8").splitlines()
    read_aloud(sentences[::step], scratch / "piper", voice)
    return _listed(scratch / "piper", speaker)
