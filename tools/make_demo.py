"""Rebuild data/demo: a Piper voice reads demo_sentences.txt, one clip a line.

pip install ".[demo-corpus]"
python -m tools.make_demo
"""

import shutil
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.helpers.reporting import parser_for
from tools.piper_corpus import read_aloud

DATA = Path(__file__).parent.parent / "data"
OPUS_RATE = 24_000  # the nearest to 22,050 Hz that Opus accepts
OPUS_COMPRESSION = 0.925  # about 27 kbit/s, which fits 20 minutes into the limit
LIMIT_BYTES = 5_000_000


def _as_opus(stem: Path, audio: np.ndarray, sample_rate: int) -> None:
    samples, path = soxr.resample(audio, sample_rate, OPUS_RATE), stem.with_suffix(".ogg")
    soundfile.write(path, samples, OPUS_RATE, "OPUS", compression_level=OPUS_COMPRESSION)


def main() -> None:
    parser_for(__doc__).parse_args()
    folder = DATA / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    sentences = (DATA / "demo_sentences.txt").read_text(encoding="utf-8").splitlines()
    seconds = read_aloud(sentences, folder, save=_as_opus)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{len(sentences)} clips, {seconds / 60:.1f} minutes, {size / 1e6:.2f} MB")
    if size > LIMIT_BYTES:
        raise SystemExit("The corpus is over 5 MB. Raise OPUS_COMPRESSION.")


if __name__ == "__main__":
    main()
