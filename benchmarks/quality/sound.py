"""A voice beside a Piper voice: predicted opinion scores, word errors and speed.

pip install ".[asr,mos,demo-corpus]"
python -m benchmarks.quality.sound runs/mine --parts quality shifts speed

For the starter voice (give `starter`), the time to the first audio ranges from 50 to 101 ms, and
the predicted MOS is 4.37 at a pitch of -4 or +4. The LJSpeech voice of docs/performance.md scores
3.07 when its mel goes through Griffin-Lim.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import torch

from benchmarks.helpers.reporting import describe, parser_for, spread
from benchmarks.helpers.timing import in_turns, ratios
from benchmarks.quality.intelligibility import add_sentences_option, read_sentences
from fastspeech import Voice
from fastspeech.evaluation import Errors, Listener, count_errors
from fastspeech.evaluation.mos import MosPredictor

Speak = Callable[[str], tuple[np.ndarray, int]]  # gives the audio and its rate

_PARTS = ("quality", "piper", "griffin_lim", "shifts", "speed")
_TIMED_SENTENCES, _ROUNDS = 10, 5
_FIFTY_WORDS = (
    "The old grey stone house at the far end of the long narrow lane behind the village church "
    "had stood empty for nearly twenty years before a young family from the busy city finally "
    "bought it for a very small sum of money late in the cold wet autumn season."
)


def _ours(voice: Voice, pitch: float = 0.0) -> Speak:
    def speak(text: str) -> tuple[np.ndarray, int]:
        speech = voice.speak(text, speaker=voice.speakers[0], pitch=pitch)
        return speech.audio, speech.sample_rate

    return speak


def _piper() -> Speak:
    from tools.piper_corpus import load_voice

    voice = load_voice()
    rate = voice.config.sample_rate
    return lambda text: (
        np.concatenate([c.audio_float_array for c in voice.synthesize(text)]),
        rate,
    )


def _score(name: str, speak: Speak, sentences: Sequence[str], language: str | None) -> None:
    """With no `language`, the opinion score alone."""
    judge, spoken = MosPredictor(), [speak(sentence) for sentence in sentences]
    scores = [judge.score(*each) for each in spoken]
    line = (
        f"{name}: MOS {fmean(scores):.2f} (standard error {stdev(scores) / len(scores) ** 0.5:.2f})"
    )
    if language:
        listener, total = Listener(language), Errors()
        for sentence, each in zip(sentences, spoken, strict=True):
            total += count_errors(sentence, listener.hear(*each), language)
        line += f", WER {total.wer:.1%}, CER {total.cer:.1%}"
    print(line, flush=True)


def compare_with_piper(ours: Speak, sentences: Sequence[str]) -> None:
    def share_of_real_time(speak: Speak) -> float:
        start, seconds = time.perf_counter(), 0.0
        for audio, rate in map(speak, sentences[:_TIMED_SENTENCES]):
            seconds += len(audio) / rate
        return (time.perf_counter() - start) / seconds

    speakers = {"Ours": ours, "Piper": _piper()}
    for speak in speakers.values():
        speak(sentences[0])
    shares = in_turns({k: partial(share_of_real_time, v) for k, v in speakers.items()}, _ROUNDS)
    print(describe(torch.device("cpu")))
    for name, own in shares.items():
        print(f"{name}: {spread([1 / share for share in own], '.1f')} times real time")
    print(f"Times as fast as Piper: {spread(ratios(shares['Piper'], shares['Ours']), '.1f')}")


def _speed(voice: Voice, sentences: Sequence[str]) -> None:
    def first_audio() -> float:
        start = time.perf_counter()
        next(voice.stream(_FIFTY_WORDS, speaker=voice.speakers[0]))
        return 1000 * (time.perf_counter() - start)

    compare_with_piper(_ours(voice), sentences)
    waits = [first_audio() for _ in range(2 * _ROUNDS)]
    print(f"First audio of a sentence of 50 words: {spread(waits, '.0f')} ms")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    add_sentences_option(parser)
    given = parser.parse_args()
    voice, sentences = Voice.load(given.voice, device="cpu"), read_sentences(given.sentences)
    if "speed" in given.parts:
        _speed(voice, sentences)
    if "quality" in given.parts:
        _score("Ours", _ours(voice), sentences, voice.language)
    if "piper" in given.parts:
        _score("Piper", _piper(), sentences, voice.language)
    if "griffin_lim" in given.parts:
        vocoded = Voice.load(given.voice, device="cpu", vocoder="griffin_lim")
        _score("Our mel through Griffin-Lim", _ours(vocoded), sentences, None)
    for pitch in (-4, 4) if "shifts" in given.parts else ():
        _score(f"pitch={pitch:+}", _ours(voice, pitch), sentences, None)


if __name__ == "__main__":
    main()
