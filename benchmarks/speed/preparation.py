"""The time and memory of preparing a corpus as it grows, and the start of a second run.

python -m benchmarks.speed.preparation CORPUS --hours 1 10

Each size is the corpus's clips again and again, under new names.

So the audio is in the page cache, and there are few distinct words to pronounce. With an hour made
from 80 LJSpeech clips, on two Zen 3 cores, a second run's first step ends after 4.9 s (4.8 to 5.0).
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import soundfile

from benchmarks.helpers.reporting import parser_for, peak_bytes
from fastspeech.corpus.layouts.metadata import find_metadata, read_metadata


def _repeat(corpus: Path, hours: float, folder: Path) -> int:
    clips, _ = read_metadata(find_metadata(corpus), "auto")
    (folder / "wavs").mkdir(parents=True)
    rows: list[str] = []
    seconds = 0.0
    for clip, length in cycle([(clip, soundfile.info(clip.audio).duration) for clip in clips]):
        if seconds >= 3600 * hours:
            break
        (folder / "wavs" / f"{len(rows)}{clip.audio.suffix}").symlink_to(clip.audio.resolve())
        rows.append(f"{len(rows)}|{clip.text}\n")
        seconds += length
    (folder / "metadata.csv").write_text("".join(rows), encoding="utf-8")
    return len(rows)


def _prepare(keys: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in gigabytes."""
    start, command = time.perf_counter(), [sys.executable, "-m", "fastspeech", "prepare", *keys]
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return time.perf_counter() - start, peak_bytes(usage) / 1e9


def _first_step(keys: list[str], run_dir: Path) -> float:
    """Seconds from the command to the end of the first step."""
    keys = [*keys, f"run_dir={run_dir}", "model=small", "train.log_every=1"]
    start, command = time.perf_counter(), [sys.executable, "-m", "fastspeech", "train", *keys]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        while not (run_dir / "metrics.jsonl").exists():
            if run.poll() is not None:
                raise SystemExit(f"This failed: {' '.join(command)}")
            time.sleep(0.02)
        run.kill()
        return time.perf_counter() - start


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    arguments = parser.parse_args()

    print("| Hours | Clips | Seconds | Times real time | Peak memory | A second run's first step |")
    print("| --- | --- | --- | --- | --- | --- |")
    for hours in arguments.hours:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            clips = _repeat(arguments.corpus, hours, folder / "corpus")
            keys = [f"data.path={folder / 'corpus'}", f"data.cache_dir={folder / 'cache'}"]
            seconds, memory = _prepare(keys)
            starts = sorted(_first_step(keys, folder / f"run-{index}") for index in range(3))
        print(
            f"| {hours:g} | {clips:,} | {seconds:.0f} | {3600 * hours / seconds:.0f} "
            f"| {memory:.2f} GB | {starts[1]:.1f} s ({starts[0]:.1f} to {starts[2]:.1f}) |",
            flush=True,
        )


if __name__ == "__main__":
    main()
