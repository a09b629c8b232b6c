"""The word error rate of a voice that is still training, from a thread beside the loop."""

from collections.abc import Iterable

import torch

from fastspeech.errors import TextError
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.listener import Listener
from fastspeech.synthesis import Voice
from fastspeech.text.decoding import as_lines
from fastspeech.utils import Precision
from fastspeech.voice import VoiceFile


def word_error_rate(voice: VoiceFile, sentences: str | Iterable[str], listener: Listener) -> float:
    """As the first speaker says `sentences` through Griffin-Lim, on the CPU. 0.05 is 5%."""
    loaded, total = Voice(voice, torch.device("cpu"), Precision()), Errors()
    for sentence in as_lines(sentences):
        speech = loaded.speak(sentence, speaker=loaded.speakers[0])
        heard = listener.hear(speech.audio, speech.sample_rate)
        total += count_errors(sentence, heard, voice.language)
    if total == Errors():
        raise TextError("A word error rate needs a sentence to speak. Give at least one.")
    return total.wer
