"""The speed of a voice inside Piper, and the memory of speaking a long text.

pip install ".[demo-corpus]"    # for the race against Piper
python -m benchmarks.speed.speaking starter
python -m benchmarks.speed.speaking starter --parts memory --words 11000 110000 --suffix .mp3
python -m benchmarks.speed.speaking starter --parts book --words 10000 100000    # 1 and 10 hours

    exported  the voice, exported with format=piper, against en_US-ljspeech-medium on ten sentences
    memory    the peak memory of infer.py for a short text and a long one
    book      the same for an EPUB that becomes an audiobook, with its loudness; it needs ffmpeg
"""

import html
import json
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import av
import soundfile
import torch

from benchmarks.helpers import speech
from benchmarks.helpers.processes import ROOT, run_python
from benchmarks.helpers.reporting import describe_machine, median_and_range, parser_for
from benchmarks.helpers.timing import interleave, ratios

_PARTS = ("exported", "memory", "book")
_INFER = ROOT / "infer.py"
_RACED_SENTENCES = 10
_CHAPTER_WORDS = 3000


def _prose(words: int) -> str:
    """Return a text of this many words, from the bundled sentences in a seeded order."""
    sentences = random.Random(0).choices(speech.read_sentences(), k=words)
    return " ".join(" ".join(sentences).split()[:words])


def _unpunctuated(text: str) -> str:
    return " ".join(re.findall(r"[a-z']+", text.lower()))


def _race_piper(name: str, ours: speech.Synthesizer, sentences: Sequence[str], rounds: int) -> None:
    def times_real_time(synthesize: speech.Synthesizer) -> float:
        start = time.perf_counter()
        spoken = map(synthesize, sentences[:_RACED_SENTENCES])
        return sum(len(audio) / rate for audio, rate in spoken) / (time.perf_counter() - start)

    sides = {name: ours, "Piper": speech.piper_synthesizer()}
    for synthesize in sides.values():
        synthesize(sentences[0])  # warm-up
    speeds = interleave({k: partial(times_real_time, v) for k, v in sides.items()}, rounds)
    for side, figures in speeds.items():
        print(f"{side}: {median_and_range(figures, '.1f')} times real time")
    print(f"Times as fast as Piper: {median_and_range(ratios(*speeds.values()), '.1f')}")


def _peak_mebibytes(voice: Path, text: str, out: Path) -> float:
    """Return infer.py's peak memory. Exit unless every word is spoken, in order, in the audio."""
    (text_file := out.with_suffix(".txt")).write_text(text)
    usage = run_python(_INFER, f"ckpt={voice}", f"text_file={text_file}", f"out={out}")
    words = json.loads(out.with_suffix(".json").read_text(encoding="utf-8"))["words"]
    seconds, peak = soundfile.info(out).duration, usage.peak_bytes / 2**20
    times = [round(word[edge], 6) for word in words for edge in ("start", "end")]
    if _unpunctuated(" ".join(word["text"] for word in words)) != _unpunctuated(text):
        sys.exit("The words spoken are not the words written.")
    if times != sorted(times) or not seconds - 1 < times[-1] <= seconds:
        sys.exit("The words' times are out of order, or do not fit the audio.")
    print(f"{len(words):,} words, all in order, {seconds / 60:.1f} min of audio: {peak:.0f} MiB")
    return peak


def _report_memory(voice: Path, counts: Sequence[int], out: Path) -> None:
    short, long = (_peak_mebibytes(voice, _prose(count), out) for count in counts)
    print(f"  {long / short:.2f} times the memory of {counts[0]:,}")
    unbroken = _peak_mebibytes(voice, _unpunctuated(_prose(counts[0])), out)
    print(f"  with no punctuation, {unbroken / short:.2f} times")


def _write_epub(path: Path, words: Sequence[str]) -> int:
    """Write the words as a book with a file for each chapter, and return how many it has."""
    starts = range(0, len(words), _CHAPTER_WORDS)
    items = "".join(f'<item id="p{n}" href="{n}.xhtml"/>' for n in starts)
    spine = "".join(f'<itemref idref="p{n}"/>' for n in starts)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("META-INF/container.xml", '<c><rootfile full-path="book.opf"/></c>')
        book.writestr("book.opf", f"<p><manifest>{items}</manifest><spine>{spine}</spine></p>")
        for number, start in enumerate(starts, start=1):
            text = html.escape(" ".join(words[start : start + _CHAPTER_WORDS]))
            book.writestr(f"{start}.xhtml", f"<h1>Chapter {number}</h1><p>{text}</p>")
    return len(starts)


def _audiobook_mebibytes(voice: Path, words: int, out: Path) -> float:
    """Return infer.py's peak memory for an audiobook. Exit unless it has every chapter."""
    chapters = _write_epub(book := out.with_suffix(".epub"), _prose(words).split())
    usage = run_python(_INFER, f"ckpt={voice}", f"text_file={book}", f"out={out}")
    with av.open(out) as container:
        hours, found = (container.duration or 0) / av.time_base / 3600, len(container.chapters())
    if found != chapters:
        sys.exit(f"The audiobook has {found} chapters, and the book has {chapters}.")
    meter = ["-map", "0:a", "-af", "ebur128=peak=true:framelog=verbose", "-f", "null", "-"]
    done = subprocess.run(["ffmpeg", "-i", out, *meter], capture_output=True, text=True, check=True)
    lufs, peak = re.findall(r"(?:I|Peak): +(\S+)", done.stderr)[-2:]
    mebibytes = usage.peak_bytes / 2**20
    print(f"{hours:.2f} h, chapters: {found}, {lufs} LUFS, peak {peak} dBTP: {mebibytes:.0f} MiB")
    return mebibytes


def main() -> None:
    parser = parser_for(__doc__)
    speech.add_voice_arguments(parser)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS[:2])
    parser.add_argument(
        "--words", type=int, nargs=2, default=(2000, 20_000), help="in the short and the long text"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--suffix", default=".wav", help="the audio format in the memory part")
    given = parser.parse_args()
    sentences = speech.read_sentences(given.sentences)

    print(f"{describe_machine(torch.device('cpu'))}. Median (range) of {given.rounds} rounds.")
    if "exported" in given.parts:
        exported = speech.piper_synthesizer(speech.export_to_piper(given.voice), speaker=0)
        _race_piper("Ours, in Piper", exported, sentences, given.rounds)
    with tempfile.TemporaryDirectory() as folder:
        if "memory" in given.parts:
            _report_memory(given.voice, given.words, Path(folder, f"long{given.suffix}"))
        if "book" in given.parts:
            out = Path(folder, "book.m4b")
            short, long = (_audiobook_mebibytes(given.voice, count, out) for count in given.words)
            print(f"  {long / short:.2f} times the memory of the short book")


if __name__ == "__main__":
    main()
