"""Rebuild data/starter.safetensors, from two Piper voices and one person.

    pip install ".[demo-corpus]"
    python -m tools.make_starter WORK KATHLEEN

KATHLEEN is Rhasspy's dataset-voice-kathleen, as `wavs/` and a `metadata.csv` of `id|text` rows.
The corpus and the run stay in the folder WORK, so the same command carries on after a stop.
"""

import shutil
from pathlib import Path

from benchmarks.helpers.reporting import parser_for
from fastspeech.cli import main as fastspeech

DATA = Path(__file__).parent.parent / "data"
# Each speaker's Piper voice, and the step through the sentences that it reads.
SYNTHETIC = {"default": ("en_US-ljspeech-medium", 1), "john": ("en_US-john-medium", 2)}
KEYS = ["model=small", "train.max_steps=10000", "train.adversarial_from=5000"]


def _synthesise(folder: Path, voice: str, step: int) -> None:
    from tools.piper_corpus import read_aloud

    shutil.rmtree(folder / "wavs", ignore_errors=True)
    sentences = (DATA / "starter_sentences.txt").read_text("utf-8").splitlines()
    read_aloud(sentences[::step], folder, voice)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("kathleen", type=Path)
    given = parser.parse_args()
    corpus, run_dir = given.work / "corpus", given.work / "run"  # a folder for each speaker
    for speaker, reading in SYNTHETIC.items():
        if not (corpus / speaker / "metadata.csv").exists():
            _synthesise(corpus / speaker, *reading)
    shutil.copytree(given.kathleen, corpus / "kathleen", dirs_exist_ok=True)
    if code := fastspeech(["train", f"data.path={corpus}", f"run_dir={run_dir}", *KEYS]):
        raise SystemExit(code)
    shutil.copyfile(run_dir / "voice.safetensors", DATA / "starter.safetensors")


if __name__ == "__main__":
    main()
