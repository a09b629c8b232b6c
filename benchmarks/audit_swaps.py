"""Whether `audit` finds transcripts that were swapped for others of like length.

python benchmarks/audit_swaps.py CORPUS [--seeds 3]

It fails unless, with each seed, the 5 swapped clips are among the 8 most suspect, and at most 2
clips of the corpus as it is are flagged as mismatched. Each seed prepares the corpus again.
"""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from reporting import parser_for

from fastspeech.audit import Finding, examine
from fastspeech.config import DataConfig
from fastspeech.corpus import Clip, prepare

SWAPS, TOP, MOST_FALSE = 5, 8, 2


def swap(clips: Sequence[Clip], seed: int) -> dict[str, str]:
    """For a few ids, the transcript nearest in length to their own."""
    texts = {}
    for clip in random.Random(seed).sample(clips, SWAPS):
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


def mismatched(findings: Sequence[Finding]) -> set[str]:
    return {f.clip.id for f in findings if any(flag.name == "mismatch" for flag in f.flags)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path, help="of one speaker, with its audio in one folder")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    clean = prepare(DataConfig(arguments.corpus))
    findings, clips = examine(clean), list(clean.sources.values())
    print(
        f"As it is: {len(mismatched(findings))} of {len(clips)} clips mismatched, "
        f"{sum(bool(finding.flags) for finding in findings)} with any flag, "
        f"highest score {max(clip.mismatch for clip in clean.clips):.1f}"
    )
    passed = len(mismatched(findings)) <= MOST_FALSE
    for seed in range(arguments.seeds):
        texts = swap(clips, seed)
        with tempfile.TemporaryDirectory() as name:
            folder = write_corpus(Path(name) / "corpus", clips, texts)
            findings = examine(prepare(DataConfig(folder, cache_dir=Path(name) / "cache")))
        ranks = [rank for rank, f in enumerate(findings, start=1) if f.clip.id in texts]
        flagged = mismatched(findings)
        print(
            f"Seed {seed}: swapped clips at ranks {ranks}, {len(flagged & texts.keys())} flagged, "
            f"lowest score {min(findings[rank - 1].clip.mismatch for rank in ranks):.1f}; "
            f"{len(flagged - texts.keys())} others mismatched"
        )
        passed &= len(ranks) == SWAPS and max(ranks) <= TOP
    raise SystemExit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    main()
