"""How the time and memory of reading a corpus's metadata grow with its rows, in four layouts.

python -m benchmarks.speed.metadata --rows 13000 130000

The recordings are empty files, so no audio is read. Times are the process's CPU time.
"""

import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech.corpus.layouts import read_corpus

_TEXT = "Printing, in the only sense with which we are at present concerned, is art number"
_PROMPTS = 100  # that every speaker reads, under the same file names

_Files = Iterator[tuple[str, str]]  # a path, and a line to add to it


def _ljspeech(row: int) -> _Files:
    yield f"wavs/LJ{row}.wav", ""
    yield "metadata.csv", f"LJ{row}|{_TEXT} {row}|{_TEXT} {row}\n"


def _shared_names(row: int) -> _Files:
    speaker, prompt = divmod(row, _PROMPTS)
    yield f"wav/p{speaker}/{prompt}.wav", ""
    yield "metadata.csv", f"{prompt}|p{speaker}|{_TEXT} {prompt}\n"


def _nemo(row: int) -> _Files:
    speaker, prompt = divmod(row, _PROMPTS)
    path = f"{speaker}/{prompt}.wav"
    yield path, ""
    fields = {"audio_filepath": f"/elsewhere/{path}", "text": _TEXT, "speaker": speaker}
    yield "manifest.json", json.dumps(fields) + "\n"


def _side_by_side(row: int) -> _Files:
    speaker, prompt = divmod(row, _PROMPTS)
    yield f"{speaker}/{prompt}.wav", ""
    yield f"{speaker}/{prompt}.lab", _TEXT


_LAYOUTS = {
    "ljspeech": _ljspeech,
    "piper": _shared_names,
    "nemo": _nemo,
    "side_by_side": _side_by_side,
}


def _measure(layout: Callable[[int], _Files], rows: int) -> tuple[float, float]:
    """Return the seconds and peak megabytes of reading. Tracing is slow, so it runs apart."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for row in range(rows):
            for path, line in layout(row):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                with (root / path).open("a") as file:
                    file.write(line)
        start = time.process_time()
        found = len(read_corpus(root)[0])
        seconds = time.process_time() - start
        if found != rows:
            raise SystemExit(f"Only {found} of {rows} rows became clips.")
        tracemalloc.start()
        read_corpus(root)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, peak / 1e6


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[13_000, 130_000])
    parser.add_argument("--layouts", nargs="+", choices=_LAYOUTS, default=list(_LAYOUTS))
    arguments = parser.parse_args()
    few, many = arguments.rows
    print_header("Layout", f"{few:,} rows", f"{many:,} rows", "Ratio of time", "Ratio of memory")
    for name in arguments.layouts:
        small, large = (_measure(_LAYOUTS[name], rows) for rows in arguments.rows)
        sizes = [f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in (small, large)]
        print_row(name, *sizes, f"{large[0] / small[0]:.1f}", f"{large[1] / small[1]:.1f}")


if __name__ == "__main__":
    main()
