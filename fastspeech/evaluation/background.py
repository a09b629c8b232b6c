"""Scores of a voice that is still training, from a thread beside the loop."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from fastspeech.errors import TextError
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.recognition.listener import Listener
from fastspeech.synthesis import Speech, Voice
from fastspeech.text.decoding import as_lines
from fastspeech.utils import Precision
from fastspeech.voice import VoiceFile


def word_error_rate(voice: VoiceFile, sentences: str | Iterable[str], listener: Listener) -> float:
    """Return the error rate, as a fraction, of the first speaker saying `sentences` on the CPU."""
    total = Errors()
    for sentence, speech in _spoken(voice, sentences):
        heard = listener.hear(speech.audio, speech.sample_rate)
        total += count_errors(sentence, heard, voice.language)
    if total == Errors():
        raise TextError("A word error rate needs a sentence to speak. Give at least one.")
    return total.wer


def opinion_score(
    voice: VoiceFile, sentences: str | Iterable[str], predictor: MosPredictor
) -> float:
    """Return the mean predicted opinion score, from 1 to 5, of the same speech."""
    return fmean(predictor.score(s.audio, s.sample_rate) for _, s in _spoken(voice, sentences))


def _spoken(voice: VoiceFile, sentences: str | Iterable[str]) -> Iterator[tuple[str, Speech]]:
    loaded = Voice(voice, "cpu", Precision())
    for sentence in as_lines(sentences):
        yield sentence, loaded.speak(sentence, speaker=loaded.speakers[0])
