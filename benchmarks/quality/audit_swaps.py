"""Whether `audit` finds transcripts that were swapped for others of about the same length.

python -m benchmarks.quality.audit_swaps CORPUS --clips 15 --swaps 1 --seeds 12

It fails unless, with each seed, at most 3 other clips rank above a swapped one, and at most 2% of
the others are flagged as mismatched. Each seed prepares the corpus again.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.helpers.corpora import linked_corpus
from benchmarks.helpers.reporting import median_and_range, parser_for
from fastspeech.audit import examine
from fastspeech.corpus import MISMATCH_LIMIT, Clip
from fastspeech.corpus.layouts import read_corpus
from fastspeech.preparation import prepare

SPARE_RANKS = 3
MOST_FALSE = 0.02


def swap(clips: Sequence[Clip], count: int) -> dict[str, str]:
    """Return a wrong transcript for each of the first `count` ids: the nearest in length."""
    texts = {}
    for clip in clips[:count]:
        others = [other.text for other in clips if other.text != clip.text]
        texts[clip.id] = min((abs(len(text) - len(clip.text)), text) for text in others)[1]
    return texts


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path, help="one speaker's clips, in one folder")
    parser.add_argument("--language", default="en-us")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--clips", type=int, help="how many to draw with each seed; all by default")
    parser.add_argument("--swaps", type=int, default=5)
    given = parser.parse_args()
    everything = read_corpus(given.corpus)[0]
    wrong, right, passed = list[float](), list[float](), True
    for seed in range(given.seeds):
        clips = random.Random(seed).sample(everything, given.clips or len(everything))
        texts = swap(clips, given.swaps)
        swapped = [replace(clip, text=texts.get(clip.id, clip.text)) for clip in clips]
        with linked_corpus(swapped, given.language) as data:
            findings = examine(prepare(data, strict=False))
        for rank, finding in enumerate(findings, start=1):
            (wrong if finding.clip.id in texts else right).append(finding.clip.mismatch)
            passed &= finding.clip.id not in texts or rank <= given.swaps + SPARE_RANKS
    for kind, scores in (("Swapped", wrong), ("Others", right)):
        flagged = sum(score > MISMATCH_LIMIT for score in scores)
        print(
            f"{kind}: {flagged} of {len(scores)} flagged, scores {median_and_range(scores, '.1f')}"
        )
    passed &= sum(score > MISMATCH_LIMIT for score in right) <= MOST_FALSE * len(right)
    raise SystemExit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    main()
