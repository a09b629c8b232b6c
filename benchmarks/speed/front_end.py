"""The time from a book's text to its phones, beside an earlier commit's.

python -m benchmarks.speed.front_end BOOK.txt --peer 7686381

Each round is a new process, so it includes loading the rules and every library that they need.

On an Intel Xeon (Ice Lake), times as long as that peer:

    Persuasion, 83,000 words, in about 7 s                 1.01 (1.00 to 1.11)
    Reuters news, 70,000 words, full of numbers            0.87 (0.68 to 1.16)
    French from Europarl, 69,000 words                     0.92 (0.83 to 1.18)
    Mandarin from the Sinica Treebank, 170,000 characters  1.11 (1.06 to 1.18)
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.helpers.peers import ROOT, check_out, environment_for
from benchmarks.helpers.reporting import parser_for, spread
from benchmarks.helpers.timing import in_turns, ratios

_READ = """
import sys, time
start = time.perf_counter()
from fastspeech.text import read_sentences, transcribe
from fastspeech.text.markup.ssml import read_document
text, language = open(sys.argv[1], encoding="utf-8").read(), sys.argv[2]
for words in read_sentences(read_document(text, language, float), language, None, None):
    transcribe(words, language)
print(time.perf_counter() - start)
"""


def _seconds(checkout: Path, book: Path, language: str) -> float:
    command = [sys.executable, "-c", _READ, str(book.absolute()), language]
    return float(subprocess.check_output(command, cwd=checkout, env=environment_for(checkout)))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--peer", required=True, help="a commit")
    parser.add_argument("--language", default="en-us")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        checkouts = {"ours": ROOT, "peer": check_out(arguments.peer, Path(folder) / "peer")}
        read = partial(_seconds, book=arguments.book, language=arguments.language)
        seconds = in_turns(
            {name: partial(read, at) for name, at in checkouts.items()}, arguments.rounds
        )
    print(f"{len(arguments.book.read_text(encoding='utf-8').split()):,} words")
    for name, figures in seconds.items():
        print(f"{name}: {spread(figures, '.1f')} s")
    print(f"Times as long as the peer: {spread(ratios(*seconds.values()), '.2f')}")


if __name__ == "__main__":
    main()
