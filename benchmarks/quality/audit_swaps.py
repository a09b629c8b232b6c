"""Whether `audit` finds transcripts that were swapped for others of like length.

python -m benchmarks.quality.audit_swaps CORPUS [--language nl] [--seeds 3] [--clips 15] [--swaps 5]

It fails unless, with each seed, at most 3 other clips rank above a swapped one, and at most 2% of
the others are flagged as mismatched. Each seed prepares the corpus again.

docs/performance.md has the results of --clips 15 --swaps 1 --seeds 12.
"""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.helpers.reporting import parser_for, spread
from fastspeech.audit import examine
from fastspeech.config import DataConfig
from fastspeech.corpus import MISMATCH_LIMIT, Clip
from fastspeech.corpus.layouts.metadata import read_metadata
from fastspeech.preparation import prepare

SPARE_RANKS, MOST_FALSE = 3, 0.02


def swap(clips: Sequence[Clip], count: int) -> dict[str, str]:
    """For the first few ids, the transcript nearest in length to their own."""
    texts = {}
    for clip in clips[:count]:
        others = [other.text for other in clips if other.text != clip.text]
        texts[clip.id] = min((abs(len(text) - len(clip.text)), text) for text in others)[1]
    return texts


def write_corpus(folder: Path, clips: Sequence[Clip], texts: dict[str, str]) -> Path:
    (folder / "wavs").mkdir(parents=True)
    for clip in clips:
        (folder / "wavs" / f"{clip.id}{clip.audio.suffix}").symlink_to(clip.audio.resolve())
    rows = [f"{clip.id}|{texts.get(clip.id, clip.text)}\n" for clip in clips]
    (folder / "metadata.csv").write_text("".join(rows), encoding="utf-8")
    return folder


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path, help="of one speaker, with its audio in one folder")
    parser.add_argument("--language", default="en-us")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--clips", type=int, help="how many to draw with each seed; all by default")
    parser.add_argument("--swaps", type=int, default=5)
    given = parser.parse_args()
    everything, _ = read_metadata(given.corpus)
    wrong, right, passed = list[float](), list[float](), True
    for seed in range(given.seeds):
        clips = random.Random(seed).sample(everything, given.clips or len(everything))
        texts = swap(clips, given.swaps)
        with tempfile.TemporaryDirectory() as name:
            folder = write_corpus(Path(name) / "corpus", clips, texts)
            config = DataConfig(
                path=folder, language=given.language, cache_dir=Path(name) / "cache"
            )
            findings = examine(prepare(config, strict=False))
        for rank, finding in enumerate(findings, start=1):
            (wrong if finding.clip.id in texts else right).append(finding.clip.mismatch)
            passed &= finding.clip.id not in texts or rank <= given.swaps + SPARE_RANKS
    for kind, scores in (("Swapped", wrong), ("Others", right)):
        flagged = sum(score > MISMATCH_LIMIT for score in scores)
        print(f"{kind}: {flagged} of {len(scores)} flagged, scores {spread(scores, '.1f')}")
    passed &= sum(score > MISMATCH_LIMIT for score in right) <= MOST_FALSE * len(right)
    raise SystemExit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    main()
