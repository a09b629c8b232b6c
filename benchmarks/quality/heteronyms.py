"""The share of English heteronyms that are pronounced correctly.

python -m benchmarks.quality.heteronyms
python -m benchmarks.quality.heteronyms benchmarks/data/heteronyms_tuning.tsv --show

A word is right if its phones are nearer to the labelled reading than to its other one. The bundled
sentences are model-written and model-labelled, and use each reading of a word equally often. The
default file was not used to write the rules.
"""

import csv
from collections import defaultdict
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from benchmarks.helpers.reporting import parser_for
from fastspeech.text import split_words, transcribe
from fastspeech.text.g2p.ipa import from_arpabet

UNSEEN = Path(__file__).parents[1] / "data/heteronyms_unseen.tsv"
# The labels and eSpeak NG spell weak vowels and flaps differently.
_ALIKE = str.maketrans({"ᵻ": "ə", "ɐ": "ə", "ɾ": "t", "ː": None, "ˌ": None, " ": None})


def _sounds(sentence: str, word: str) -> str:
    transcript = transcribe(split_words(sentence, "en-us")[0], "en-us")
    index = [said.lower() for said in transcript.words].index(word)
    phones = (phone for phone in transcript.phones if phone.word == index)
    return "".join(f"ˈ{phone.symbol}" if phone.stress == 1 else phone.symbol for phone in phones)


def misread(path: Path) -> tuple[list[dict[str, str]], int]:
    """Return the rows that are read wrongly, and the number of rows in all."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    readings = defaultdict(set)
    for row in rows:
        readings[row["word"]].add(row["reading"])

    def is_right(row: dict[str, str]) -> bool:
        said = _sounds(row["sentence"], row["word"]).translate(_ALIKE)
        distances = {
            reading: Levenshtein.distance(said, (from_arpabet(reading) or "").translate(_ALIKE))
            for reading in readings[row["word"]]
        }
        return distances.pop(row["reading"]) < min(distances.values())

    return [row for row in rows if not is_right(row)], len(rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "sentences",
        type=Path,
        nargs="?",
        default=UNSEEN,
        help="a TSV of word, reading and sentence",
    )
    parser.add_argument("--show", action="store_true", help="print each one that is misread")
    arguments = parser.parse_args()
    wrong, count = misread(arguments.sentences)
    for row in wrong if arguments.show else ():
        print(f"{row['word']} should be {row['reading']}: {row['sentence']}")
    print(f"{1 - len(wrong) / count:.1%} right: {count - len(wrong)} of {count}")


if __name__ == "__main__":
    main()
