"""Test sentences, our voices and Piper's behind one signature, and their error rates."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.helpers.processes import run_fastspeech
from fastspeech import Voice
from fastspeech.evaluation import EVERYDAY_SENTENCES, Errors, Listener, count_errors, read_lines

Audio = tuple[np.ndarray, int]  # the samples and their rate
Synthesizer = Callable[[str], Audio]


def add_voice_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the voice to measure, and `--sentences`."""
    parser.add_argument("voice", type=Path, help="a run folder, a voice file, or starter")
    parser.add_argument(
        "--sentences",
        type=Path,
        default=EVERYDAY_SENTENCES,
        help="a file with one sentence a line, or a metadata.csv; the bundled 50 by default",
    )


def read_sentences(path: Path = EVERYDAY_SENTENCES) -> list[str]:
    """Return a file's lines, keeping only the last column of a line that has `|` in it."""
    return [line.rpartition("|")[2] for line in read_lines(path).values()]


def our_synthesizer(voice: Voice, speaker: int = 0, pitch: float = 0.0) -> Synthesizer:
    def synthesize(text: str) -> Audio:
        speech = voice.speak(text, speaker=voice.speakers[speaker], pitch=pitch)
        return speech.audio, speech.sample_rate

    return synthesize


def piper_synthesizer(piper_voice: Any = None, speaker: int | None = None) -> Synthesizer:
    """Wrap a `PiperVoice`, by default Piper's own en_US-ljspeech-medium.

    Piper's default settings apply, which bring each sentence to full scale.
    """
    from piper import SynthesisConfig

    from tools.piper_corpus import load_voice

    voice = piper_voice or load_voice()

    def synthesize(text: str) -> Audio:
        chunks = voice.synthesize(text, SynthesisConfig(speaker_id=speaker))
        return np.concatenate([c.audio_float_array for c in chunks]), voice.config.sample_rate

    return synthesize


def export_to_piper(voice: Path) -> Any:
    """Export one of our voices with format=piper, and return it as a `PiperVoice`."""
    from piper import PiperVoice

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "voice.onnx")
        run_fastspeech("export", f"ckpt={voice}", "format=piper", f"out={path}")
        return PiperVoice.load(path)


class ErrorCounter:
    """A speech recogniser that counts errors as the `evaluate` command does."""

    def __init__(self, language: str, show: bool = False) -> None:
        self._language = language
        self._recogniser = Listener(language)
        self._show = show

    def count(self, sentences: Sequence[str], spoken: Sequence[Audio]) -> Errors:
        """Return the total errors. With `show`, also print each sentence that is misheard."""
        total = Errors()
        for sentence, audio in zip(sentences, spoken, strict=True):
            heard = self._recogniser.hear(*audio)
            errors = count_errors(sentence, heard, self._language)
            if errors.word_errors and self._show:
                print(f"{errors.word_errors}  {sentence}\n   {heard.lower()}")
            total += errors
        return total
