"""The project's speed targets. Each is a ratio of times, with the contenders taking turns."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pysubs2
import soundfile

from benchmarks.helpers.processes import Usage
from benchmarks.helpers.reporting import median_and_range, print_header, print_row
from benchmarks.helpers.server import post_speech, server
from benchmarks.helpers.timing import interleave, ratios, seconds_per_call
from benchmarks.speed.interfaces.inputs import FIFTY_WORDS, OURS, SENTENCE, Inputs
from fastspeech import Voice
from fastspeech.evaluation import count_errors
from tools.piper_corpus import load_voice

_CLIENTS = 16
_LOAD_SECONDS = 10
_QUICK_ROUNDS = 5  # times as many, for a race of about a second


class _Race(NamedTuple):
    name: str
    ours: Callable[[], float]  # seconds, or seconds for each second of speech
    peer: Callable[[], float]
    is_quick: bool = False
    lacks: str = ""  # the option without which it cannot run


def report(inputs: Inputs) -> None:
    print_header("Job", "Ours, s", "The peer's, s", "Times as fast", "Also")
    notes: dict[str, str] = {}
    for race in (*_speaking(inputs, notes), *_training(inputs, notes)):
        if not inputs.wants(race.name):
            continue
        if race.lacks:
            print_row(race.name, "", "", "", f"not run, for want of {race.lacks}")
            continue
        notes.clear()
        rounds = inputs.rounds * (_QUICK_ROUNDS if race.is_quick else 1)
        ours, peer = interleave({"ours": race.ours, "peer": race.peer}, rounds).values()
        ratio = median_and_range(ratios(peer, ours), ".2f")
        also = "; ".join(f"{side}: {note}" for side, note in notes.items())
        print_row(race.name, f"{median(ours):.3g}", f"{median(peer):.3g}", ratio, also)


def _speaking(inputs: Inputs, notes: dict[str, str]) -> Iterator[_Race]:
    sentence, book = inputs.text_file(SENTENCE), inputs.text_file(inputs.book)

    def timed(side: str, usage: Usage, by_length: bool = False) -> float:
        notes[side] = f"{usage.peak_bytes / 1e6:.0f} MB"
        length = soundfile.info(inputs.last_out / "speech.wav").duration if by_length else 1
        return usage.seconds / length

    def ours(*keys: str, by_length: bool = False, code: int = 0) -> float:
        usage = inputs.run(OURS, *keys, cache=inputs.new_folder(), code=code)
        return timed("ours", usage, by_length)

    def piper(text: Path = sentence) -> float:
        return timed("Piper", inputs.piper(text), text == book)

    def read(voice: str | Path) -> float:
        keys = f"ckpt={voice}", f"text_file={book}", "out={out}/speech.wav"
        return ours("infer", *keys, by_length=True)

    keys = f"text={SENTENCE}", "out={out}/speech.wav"
    yield _Race("One sentence from the shell", partial(ours, "infer", *keys), piper, True)
    yield _Race("--help", partial(ours, "infer", "--help"), piper, True)
    yield _Race("A mistyped key", partial(ours, "infer", "pase=2", code=2), piper, True)
    yield _Race("info", partial(ours, "info", "ckpt=starter"), piper, True)
    yield _Race("A second of a book, starter", partial(read, "starter"), partial(piper, book))
    yield _Race("A second of a book, small", lambda: read(inputs.small_voice), partial(piper, book))
    voice, theirs = Voice.load(device="cpu"), load_voice()
    yield _Race(
        "First audio of 50 words",
        partial(seconds_per_call, lambda: next(voice.stream(FIFTY_WORDS))),
        partial(seconds_per_call, lambda: next(iter(theirs.synthesize(FIFTY_WORDS)))),
        True,
    )
    loaded = partial(_under_load, inputs.book.split(". "))
    yield _Race(
        "A second served to 16 clients, against one thread", loaded, partial(loaded, "threads=1")
    )


def _under_load(sentences: Sequence[str], *keys: str) -> float:
    """Return the seconds that a busy server takes for each second of speech."""

    def client(number: int) -> float:
        spoken, at = 0.0, 20 * number
        while time.perf_counter() < began + _LOAD_SECONDS:
            spoken += post_speech(port, ". ".join(sentences[at % (len(sentences) - 3) :][:3]))
            at += 3
        return spoken

    with server("starter", *keys) as (_, port), ThreadPoolExecutor(_CLIENTS) as clients:
        began = time.perf_counter()
        spoken = sum(clients.map(client, range(_CLIENTS)))
        return (time.perf_counter() - began) / spoken


def _training(inputs: Inputs, notes: dict[str, str]) -> Iterator[_Race]:
    other = inputs.other or ()

    def prepare(command: Sequence[str]) -> float:
        keys = f"data.path={inputs.many_speakers}", "data.cache_dir={out}/features"
        return inputs.run(command, "prepare", *keys).seconds

    def transcribe(command: Sequence[str]) -> float:
        rows = inputs.readers[::2]
        (recording := inputs.recording_of(rows)).with_suffix(".txt").unlink()
        keys = f"data.path={recording}", "data.transcribe=true", "out={out}/clips"
        for kept in inputs.folder.glob("other/transcripts/*.srt"):  # it would not listen again
            kept.unlink()
        seconds = inputs.run(command, "split", *keys).seconds
        [subtitles] = (inputs.last_out / "clips/transcripts").glob("*.srt")
        heard = " ".join(cue.plaintext for cue in pysubs2.load(str(subtitles)))
        errors = count_errors(" ".join(text for *_, text in rows), heard, "en-us")
        notes["ours" if command == OURS else "other"] = f"WER {errors.wer:.1%}"
        return seconds

    def train(command: Sequence[str]) -> float:
        keys = f"data.path={inputs.large_corpus}", "data.cache_dir={out}/features", "init_from=null"
        return inputs.run(
            command, "train", *keys, "precision=fp16_master", "run_dir={out}/run"
        ).seconds

    no_other = "" if other else "--other"
    no_readers = no_other or ("" if inputs.librispeech else "--librispeech")
    for name, job, lacks in (
        ("Preparing many speakers", prepare, no_readers),
        ("Transcribing and splitting", transcribe, no_readers),
        ("Training from scratch", train, no_other),
    ):
        yield _Race(name, partial(job, OURS), partial(job, other), lacks=lacks)
