"""How closely the built-in aligner's word boundaries follow reference TextGrids.

python -m benchmarks.quality.alignment CORPUS REFERENCE_TEXTGRIDS
python -m benchmarks.quality.alignment CORPUS REFERENCE_TEXTGRIDS --alone
python -m benchmarks.quality.alignment CORPUS REFERENCE_TEXTGRIDS --first 120

With --alone, each clip is a corpus of its own. With --first, so are each speaker's first clips, up
to about that many seconds. A word that cannot be matched counts as a miss. The aligner never reads
the references.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from praatio import textgrid
from rapidfuzz.distance import Levenshtein

from benchmarks.helpers.reporting import parser_for
from fastspeech.audio import decoding
from fastspeech.common.notices import silenced
from fastspeech.config import DataConfig
from fastspeech.corpus.clips import Clip
from fastspeech.corpus.formats.textgrid import write_textgrids
from fastspeech.corpus.layouts import read_corpus
from fastspeech.preparation import prepare

_SLACK = 3  # seconds short of --first that are near enough


def read_words(path: Path) -> list[tuple[float, float, str]]:
    tier = textgrid.openTextgrid(str(path), False, "silence").getTier("words")
    return [(start, end, text.lower()) for start, end, text in tier.entries]


def boundary_errors(clips: Sequence[Clip], reference: Path, scratch: Path) -> np.ndarray:
    """Align these clips together, and return the seconds from each reference boundary to ours.

    A reference spells some words differently, or as `<unk>`. Their boundaries count as misses.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for number, clip in enumerate(clips):
        (folder / f"{number}{clip.audio.suffix}").symlink_to(clip.audio.resolve())
    rows = "".join(f"{number}|{clip.text}\n" for number, clip in enumerate(clips))
    (folder / "metadata.csv").write_text(rows, encoding="utf-8")
    write_textgrids(prepare(DataConfig(path=folder, cache_dir=scratch / "cache")), folder)

    errors = []
    for number, clip in enumerate(clips):
        ours, theirs = folder / f"{number}.TextGrid", read_words(reference / f"{clip.id}.TextGrid")
        found = read_words(ours) if ours.exists() else []
        for edit in Levenshtein.opcodes([word[2] for word in theirs], [word[2] for word in found]):
            for offset in range(edit.src_end - edit.src_start):
                if edit.tag == "equal":
                    a, b = theirs[edit.src_start + offset], found[edit.dest_start + offset]
                    errors += [abs(a[0] - b[0]), abs(a[1] - b[1])]
                else:
                    errors += [np.inf, np.inf]
    return np.array(errors)


def first_clips(clips: Sequence[Clip], seconds: float) -> dict[str, list[Clip]]:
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
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--first", type=float, metavar="SECONDS")
    arguments = parser.parse_args()
    clips = read_corpus(arguments.corpus)[0]
    rows = first_clips(clips, arguments.first) if arguments.first else {"all": clips}
    print("| Clips | Boundaries | Within 25 ms | 50 ms | 100 ms | Median |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch, silenced("fastspeech"):
        for name, own in rows.items():
            groups = [[clip] for clip in own] if arguments.alone else [own]
            found = [boundary_errors(each, arguments.reference, Path(scratch)) for each in groups]
            errors = np.concatenate(found)
            shares = " | ".join(f"{np.mean(errors <= ms / 1000):.1%}" for ms in (25, 50, 100))
            print(f"| {name} | {len(errors):,} | {shares} | {1000 * np.median(errors):.0f} ms |")


if __name__ == "__main__":
    main()
