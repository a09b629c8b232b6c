"""How closely the built-in aligner's word boundaries follow reference TextGrids.

python -m benchmarks.quality.alignment CORPUS TEXTGRIDS
python -m benchmarks.quality.alignment CORPUS TEXTGRIDS --alone
python -m benchmarks.quality.alignment CORPUS TEXTGRIDS --first 120

A word that cannot be matched counts as a miss. The aligner never reads the references.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from praatio import textgrid
from rapidfuzz.distance import Levenshtein

from benchmarks.helpers.corpora import linked_corpus
from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech.audio import decoding
from fastspeech.common.notices import silenced
from fastspeech.corpus.clips import Clip
from fastspeech.corpus.formats.textgrid import write_textgrids
from fastspeech.corpus.layouts import read_corpus
from fastspeech.preparation import prepare

_SLACK = 3  # seconds short of --first that are near enough


def read_words(path: Path) -> list[tuple[float, float, str]]:
    tier = textgrid.openTextgrid(str(path), False, "silence").getTier("words")
    return [(start, end, text.lower()) for start, end, text in tier.entries]


def boundary_errors(clips: Sequence[Clip], reference: Path) -> np.ndarray:
    """Align these clips together, and return the seconds from each reference boundary to ours.

    A reference spells some words differently, or as `<unk>`. Their boundaries count as misses.
    """
    numbered = [replace(clip, id=str(number)) for number, clip in enumerate(clips)]
    with linked_corpus(numbered) as data, tempfile.TemporaryDirectory() as folder:
        write_textgrids(prepare(data), folder)
        aligned = {path.stem: read_words(path) for path in Path(folder).glob("*.TextGrid")}

    errors = []
    for number, clip in enumerate(clips):
        found, theirs = aligned.get(str(number), []), read_words(reference / f"{clip.id}.TextGrid")
        for edit in Levenshtein.opcodes([word[2] for word in theirs], [word[2] for word in found]):
            for offset in range(edit.src_end - edit.src_start):
                if edit.tag == "equal":
                    a, b = theirs[edit.src_start + offset], found[edit.dest_start + offset]
                    errors += [abs(a[0] - b[0]), abs(a[1] - b[1])]
                else:
                    errors += [np.inf, np.inf]
    return np.array(errors)


def first_clips(clips: Sequence[Clip], seconds: float) -> dict[str, list[Clip]]:
    """Return each speaker's first clips, up to about this many seconds."""
    chosen, lengths = defaultdict[str, list[Clip]](list), defaultdict[str, float](float)
    for clip in clips:
        if lengths[clip.speaker] < seconds - _SLACK:
            chosen[clip.speaker].append(clip)
            lengths[clip.speaker] += decoding.probe(clip.audio).seconds or 0.0
    return chosen


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--alone", action="store_true", help="align each clip by itself")
    parser.add_argument(
        "--first", type=float, metavar="SECONDS", help="align each speaker's first clips apart"
    )
    arguments = parser.parse_args()
    clips = read_corpus(arguments.corpus)[0]
    rows = first_clips(clips, arguments.first) if arguments.first else {"all": clips}
    print_header("Clips", "Boundaries", "Within 25 ms", "50 ms", "100 ms", "Median")
    with silenced("fastspeech"):
        for name, own in rows.items():
            groups = [[clip] for clip in own] if arguments.alone else [own]
            found = [boundary_errors(each, arguments.reference) for each in groups]
            errors = np.concatenate(found)
            shares = [f"{np.mean(errors <= ms / 1000):.1%}" for ms in (25, 50, 100)]
            print_row(name, f"{len(errors):,}", *shares, f"{1000 * np.median(errors):.0f} ms")


if __name__ == "__main__":
    main()
