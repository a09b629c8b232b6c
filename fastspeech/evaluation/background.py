"""The word error rate of a voice that is still training, from a thread beside the loop."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import torch

from fastspeech.errors import TextError
from fastspeech.evaluation.draws import OwnDraws
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.listener import Listener
from fastspeech.model import FastSpeech
from fastspeech.synthesis import Voice
from fastspeech.utils import Precision
from fastspeech.voice import VoiceFile


class _CpuPrecision(Precision):
    """fp32, without the switch for TF32: that is the whole process's, and a GPU is using it."""

    def arithmetic(self) -> AbstractContextManager[None]:
        return nullcontext()


class _Snapshot(VoiceFile):
    """Building its model takes no random numbers from training, which must resume exactly."""

    def load_model(self, precision: Precision | None = None) -> FastSpeech:
        with OwnDraws():
            model = self.new_model()
        model.load_state_dict(self.weights)
        return model


def word_error_rate(voice: VoiceFile, sentences: Iterable[str], listener: Listener) -> float:
    """As the first speaker says `sentences` through Griffin-Lim, on the CPU. 0.05 is 5%."""
    loaded, total = Voice(_Snapshot(**vars(voice)), torch.device("cpu"), _CpuPrecision()), Errors()
    for sentence in sentences:
        speech = loaded.speak(sentence, speaker=loaded.speakers[0])
        heard = listener.hear(speech.audio, speech.sample_rate)
        total += count_errors(sentence, heard, voice.language)
    if total == Errors():
        raise TextError("A word error rate needs a sentence to speak. Give at least one.")
    return total.wer
