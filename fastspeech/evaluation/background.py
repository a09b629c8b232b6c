"""Scores of a voice that is still training, from a thread beside the loop."""

from collections.abc import Iterable, Iterator
from statistics import fmean

import torch

from fastspeech.errors import TextError
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.recognition.listener import Listener
from fastspeech.synthesis import Speech, Voice
from fastspeech.text.decoding import as_lines
from fastspeech.utils import Precision
from fastspeech.voice import VoiceFile


def word_error_rate(voice: VoiceFile, sentences: str | Iterable[str], listener: Listener) -> float:
    """As the first speaker says `sentences`, on the CPU. 0.05 is 5%."""
    total = Errors()
    for sentence, speech in _spoken(voice, sentences):
        heard = listener.hear(speech.audio, speech.sample_rate)
        total += count_errors(sentence, heard, voice.language)
    if total == Errors():
        raise TextError("A word error rate needs a sentence to speak. Give at least one.")
    return total.wer


def opinion_score(voice: VoiceFile, sentences: str | Iterable[str], judge: MosPredictor) -> float:
    """The mean that `judge` predicts, from 1 to 5, for the same speech."""
    return fmean(judge.score(s.audio, s.sample_rate) for _, s in _spoken(voice, sentences))


def _spoken(voice: VoiceFile, sentences: str | Iterable[str]) -> Iterator[tuple[str, Speech]]:
    loaded = Voice(voice, torch.device("cpu"), Precision())
    for sentence in as_lines(sentences):
        yield sentence, loaded.speak(sentence, speaker=loaded.speakers[0])
