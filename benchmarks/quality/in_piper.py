"""A voice exported with format=piper and run by piper-tts, beside its own audio and Piper's speed.

pip install ".[asr,mos,onnx,demo-corpus]"
python -m benchmarks.quality.in_piper starter
python -m benchmarks.quality.in_piper runs/dutch --parts quality --sentences benchmarks/data/dutch_sentences.txt
"""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from piper import PiperVoice, SynthesisConfig

from benchmarks.helpers.reporting import parser_for
from benchmarks.quality.intelligibility import add_sentences_option, read_sentences
from benchmarks.quality.sound import compare_with_piper
from fastspeech import Voice
from fastspeech.evaluation import Errors, Listener, count_errors
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.export.piper import write_piper
from fastspeech.voice import VoiceFile

_PARTS = ("quality", "speed")


def _said(voice: PiperVoice, text: str, speaker: int = 0) -> np.ndarray:
    """With Piper's defaults, which bring each sentence to full scale."""
    chunks = voice.synthesize(text, SynthesisConfig(speaker_id=speaker))
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def _quality(voice: Voice, exported: PiperVoice, sentences: Sequence[str]) -> None:
    judge, listener, rate = MosPredictor(), Listener(voice.language), exported.config.sample_rate

    def score(name: str, spoken: Iterable[np.ndarray]) -> None:
        scores, total = [], Errors()
        for sentence, audio in zip(sentences, spoken, strict=True):
            scores.append(judge.score(audio, rate))
            total += count_errors(sentence, listener.hear(audio, rate), voice.language)
        print(f"{name}: MOS {fmean(scores):.2f}, WER {total.wer:.1%}, CER {total.cer:.1%}")

    for index, name in enumerate(voice.speakers):
        score(f"{name}, our own", (voice.speak(text, speaker=name).audio for text in sentences))
        score(f"{name}, in Piper", (_said(exported, text, index) for text in sentences))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    add_sentences_option(parser)
    given = parser.parse_args()
    sentences = read_sentences(given.sentences)
    with tempfile.TemporaryDirectory() as scratch:
        write_piper(VoiceFile.load(given.voice), path := Path(scratch) / "voice.onnx")
        exported = PiperVoice.load(path)
    if "speed" in given.parts:
        rate = exported.config.sample_rate
        compare_with_piper(lambda text: (_said(exported, text), rate), sentences)
    if "quality" in given.parts:
        _quality(Voice.load(given.voice, device="cpu"), exported, sentences)


if __name__ == "__main__":
    main()
