"""Rebuild data/starter.safetensors, from two Piper voices and about 270 people.

    pip install ".[demo-corpus,asr]"
    python -m tools.make_starter WORK KATHLEEN ARCTIC ONE_CLIP LIBRISPEECH...

data/README.md says what each folder holds. The corpus and the run stay in the folder WORK, so the
same command carries on after a stop.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.helpers.reporting import parser_for
from fastspeech.cli import main as fastspeech
from fastspeech.config import preset
from fastspeech.graphs.store import with_graphs
from fastspeech.voice import VoiceFile, VoiceInfo
from tools.starter_corpus import DATA, gather

KEYS = [
    *("init_from=null", "model=medium", "model.dropout=0.05", "train.batch_frames=6000"),
    *("train.max_steps=13000", "train.adversarial_from=7000", "train.checkpoint_every=1000"),
]
SPEAKERS = ("default", "john", "kathleen")
# The discriminator has sharpened it already, and the usual amount would cost likeness.
SHARPENING = (0.15, 0.15)
INFO = VoiceInfo(
    "starter",
    "The fastspeech authors",
    "CC-BY-4.0",
    (
        "Trained on LibriSpeech (Vassil Panayotov, Guoguo Chen, Daniel Povey and Sanjeev "
        "Khudanpur, CC BY 4.0), from LibriVox's recordings.",
        "Trained on CMU Arctic (John Kominek and Alan W Black; copyright 2003 Carnegie Mellon "
        "University, under its own permissive notice).",
        "Trained on the Rhasspy project's dataset-voice-kathleen (CC0).",
        "Trained on synthetic speech from Piper's en_US-john-medium and en_US-ljspeech-medium, "
        "which imitates Linda Johnson in Keith Ito's LJ Speech Dataset (public domain).",
    ),
)


def as_starter(trained: VoiceFile) -> VoiceFile:
    """Return the trained voice with only its named speakers, and ready for fine-tuning."""
    names = [speaker.name for speaker in trained.speakers]
    voice = trained.with_speakers([names.index(name) for name in SPEAKERS])
    model = replace(voice.model, dropout=preset("model", "medium")["dropout"])
    weights = {**voice.weights, "head.sharpening": np.array(SHARPENING, np.float32)}
    return with_graphs(replace(voice, model=model, weights=weights, info=INFO))


def main() -> None:
    parser = parser_for(__doc__)
    for name in ("work", "kathleen", "arctic", "one_clip"):
        parser.add_argument(name, type=Path)
    parser.add_argument("librispeech", type=Path, nargs="+")
    parser.add_argument("--precision", default="bf16_amp", help="fp32 for a CPU without bf16")
    given = parser.parse_args()
    corpus, run_dir = given.work / "corpus", given.work / "run"
    gather(corpus, given.kathleen, given.arctic, given.librispeech, given.one_clip)
    keys = f"data.path={corpus}", f"run_dir={run_dir}", f"precision={given.precision}", *KEYS
    if code := fastspeech(["train", *keys]):
        raise SystemExit(code)
    as_starter(VoiceFile.load(run_dir)).save(DATA / "starter.safetensors")


if __name__ == "__main__":
    main()
