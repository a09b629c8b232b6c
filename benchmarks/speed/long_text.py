"""The memory of a long text, the wait for a stream's first audio, and a cold infer.py.

python -m benchmarks.speed.long_text runs/demo
python -m benchmarks.speed.long_text runs/demo --only memory --words 500 5000
python -m benchmarks.speed.long_text starter --only memory --words 11000 110000 --suffix .mp3

With `small` and model.output=mel on two Zen 3 cores, 2,000 words take 424 MB at the peak. 20,000
take 1.00 times that, and 2,000 with no punctuation 1.08 times. A stream's first audio, for 11
words, comes after 89 ms (87 to 96); it waits for the whole sentence, so 50 words take several
times as long. A cold infer.py takes 1.5 s (0.7 to 2.8) beyond the 2.1 s of importing torch.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import soundfile

from benchmarks.helpers.peers import ROOT
from benchmarks.helpers.reporting import parser_for, spread
from fastspeech import Voice
from fastspeech.evaluation import EVERYDAY_SENTENCES, read_lines

INFER = ROOT / "infer.py"
# Linux hands a process's peak memory on to its children, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def prose(count: int) -> list[str]:
    """So many words, with their punctuation, from sentences in a seeded order."""
    sentences = list(read_lines(EVERYDAY_SENTENCES).values())
    return " ".join(random.Random(0).choices(sentences, k=count)).split()[:count]


def bare(text: str) -> list[str]:
    return re.findall(r"[a-z']+", text.lower())


def run(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a Python process."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, peak = map(float, result.stdout.split())
    return seconds, peak / (2**20 if os.uname().sysname == "Darwin" else 2**10)


def peak_memory(voice: Path, text: str, out: Path) -> float:
    """Fails unless every word is spoken, in order, within the audio."""
    (text_file := out.with_suffix(".txt")).write_text(text)
    _, peak = run(INFER, f"ckpt={voice}", f"text_file={text_file}", f"out={out}")
    words = json.loads(out.with_suffix(".json").read_text(encoding="utf-8"))["words"]
    seconds = soundfile.info(out).duration
    times = [round(word[edge], 6) for word in words for edge in ("start", "end")]
    if bare(" ".join(word["text"] for word in words)) != bare(text):
        sys.exit("The words spoken are not the words written.")
    if times != sorted(times) or not seconds - 1 < times[-1] <= seconds:
        sys.exit("The words' times are out of order, or do not fit the audio.")
    print(f"{len(words):,} words, all in order, {seconds / 60:.1f} min of audio: {peak:.0f} MB")
    return peak


def report_memory(voice: Path, counts: Sequence[int], out: Path) -> None:
    short, long = (peak_memory(voice, " ".join(prose(count)), out) for count in counts)
    print(f"  {long / short:.2f} times the memory of {counts[0]:,}")
    unbroken = peak_memory(voice, " ".join(bare(" ".join(prose(counts[0])))), out)
    print(f"  with no punctuation, {unbroken / short:.2f} times")


def report_first_audio(path: Path, count: int, rounds: int) -> None:
    voice, text = Voice.load(path), " ".join(prose(count))
    for name, given in (("prose", text), ("no punctuation", " ".join(bare(text)))):
        waits = []
        for _ in range(rounds):
            start = time.perf_counter()
            first = next(voice.stream(given))
            waits.append(1000 * (time.perf_counter() - start))
        print(
            f"first audio of {count:,} words, {name} ({len(first.words)} words in it): "
            f"{spread(waits, '.0f')} ms; {waits[0]:.0f} ms the first time"
        )


def report_cold_start(voice: Path, folder: Path, rounds: int) -> None:
    infer = (INFER, f"ckpt={voice}", f"out={folder}/a.wav")
    run(*infer)  # builds the kernels
    pairs = [(run("-c", "import torch")[0], run(*infer)[0]) for _ in range(rounds)]
    print(
        f"import torch: {spread([least for least, _ in pairs], '.2f')} s; "
        f"infer.py: {spread([whole - least for least, whole in pairs], '.2f')} s more"
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("--only", choices=("memory", "first-audio", "cold"))
    parser.add_argument("--words", type=int, nargs=2, default=(2000, 20_000))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--suffix", default=".wav", help="of the audio whose memory is measured")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "cold"):
            report_cold_start(arguments.voice, Path(folder), arguments.rounds)
        if arguments.only in (None, "first-audio"):
            report_first_audio(arguments.voice, arguments.words[1], arguments.rounds)
        if arguments.only in (None, "memory"):
            report_memory(arguments.voice, arguments.words, Path(folder, f"a{arguments.suffix}"))


if __name__ == "__main__":
    main()
