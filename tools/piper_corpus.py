"""Make a corpus in LJSpeech's layout, from sentences that a Piper voice reads.

pip install ".[demo-corpus]"
python -m tools.piper_corpus OUT SENTENCES.txt --voice en_US-john-medium

Piper samples noise that cannot be seeded, so each run gives slightly different audio.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from tqdm import tqdm

from benchmarks.helpers.reporting import parser_for

REPOSITORY = "rhasspy/piper-voices"
LJSPEECH = "en_US-ljspeech-medium"

Save = Callable[[Path, np.ndarray, int], object]  # a path with no suffix, samples, their rate


def _as_flac(stem: Path, audio: np.ndarray, sample_rate: int) -> None:
    soundfile.write(stem.with_suffix(".flac"), audio, sample_rate)


def load_voice(name: str = LJSPEECH) -> PiperVoice:
    return PiperVoice.load(download_voice(name))


@cache
def download_voice(name: str = LJSPEECH) -> Path:
    """Return the graph of one of Piper's published voices, with its settings beside it."""
    locale, speaker, quality = name.split("-")
    model = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}.onnx"
    hf_hub_download(REPOSITORY, f"{model}.json")
    return Path(hf_hub_download(REPOSITORY, model))


def read_aloud(
    sentences: Sequence[str], folder: Path, name: str = LJSPEECH, save: Save = _as_flac
) -> float:
    """Write a corpus of one clip a sentence, named after `folder`. Return its total seconds."""
    voice = load_voice(name)
    # Peak normalisation would give each clip a level that the text cannot predict.
    settings = SynthesisConfig(normalize_audio=False)
    (folder / "wavs").mkdir(parents=True)
    rows, samples = [], 0
    for number, sentence in enumerate(tqdm(sentences, unit="clip"), start=1):
        audio = np.concatenate([c.audio_float_array for c in voice.synthesize(sentence, settings)])
        clip = f"{folder.name}-{number:03d}"
        save(folder / "wavs" / clip, audio, voice.config.sample_rate)
        rows.append(f"{clip}|{sentence}|{sentence}\n")
        samples += len(audio)
    (folder / "metadata.csv").write_text("".join(rows), encoding="utf-8")
    return samples / voice.config.sample_rate


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("sentences", type=Path, nargs="+", help="one a line")
    parser.add_argument("--voice", default=LJSPEECH)
    given = parser.parse_args()
    lines = [line for path in given.sentences for line in path.read_text("utf-8").splitlines()]
    print(f"{len(lines)} clips, {read_aloud(lines, given.out, given.voice) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
