"""The time and memory of preparing a corpus as it grows, and the start-up time of a later run.

python -m benchmarks.speed.preparation CORPUS --hours 1 10

Each size repeats the corpus's clips under new names. So the audio is in the page cache and there
are few distinct words to pronounce, and a real corpus of that size will be somewhat slower.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import soundfile

from benchmarks.helpers.corpora import linked_corpus
from benchmarks.helpers.processes import paused_run, run_fastspeech
from benchmarks.helpers.reporting import median_and_range, parser_for, print_header, print_row
from fastspeech.corpus.clips import Clip
from fastspeech.corpus.layouts import read_corpus


def _repeat(clips: Sequence[Clip], hours: float) -> Iterator[Clip]:
    """Yield the clips over and over, under new ids, until they last this long."""
    lengths = [soundfile.info(clip.audio).duration for clip in clips]
    seconds = 0.0
    for number, (clip, length) in enumerate(cycle(zip(clips, lengths, strict=True))):
        if seconds >= 3600 * hours:
            return
        yield replace(clip, id=str(number))
        seconds += length


def _seconds_to_first_step(keys: Sequence[str]) -> float:
    keys = [*keys, "model=small", "train.log_every=1"]
    with tempfile.TemporaryDirectory() as folder, paused_run(Path(folder), keys) as run:
        return run.next_line()[1]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    arguments = parser.parse_args()

    clips = read_corpus(arguments.corpus)[0]
    print_header("Hours", "Clips", "Seconds", "Times real time", "Peak GB", "First step after, s")
    for hours in arguments.hours:
        repeated = list(_repeat(clips, hours))
        with linked_corpus(repeated) as data:
            keys = [f"data.path={data.path}", f"data.cache_dir={data.cache_dir}"]
            seconds, _, peak = run_fastspeech("prepare", *keys)
            starts = median_and_range([_seconds_to_first_step(keys) for _ in range(3)], ".1f")
        figures = f"{seconds:.0f}", f"{3600 * hours / seconds:.0f}", f"{peak / 1e9:.2f}", starts
        print_row(f"{hours:g}", f"{len(repeated):,}", *figures)


if __name__ == "__main__":
    main()
