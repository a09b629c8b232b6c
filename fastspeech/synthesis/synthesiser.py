"""From utterances to speech, through a backend."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.audio.io import limit
from fastspeech.common.notices import collecting, notify
from fastspeech.errors import VoiceError
from fastspeech.model.interface import Controls, Prediction, Rendering
from fastspeech.synthesis.backends import Backend
from fastspeech.synthesis.silences import RenderedSentence, shorten_breaks
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.utterance import Utterance
from fastspeech.text import Timing, Word, timings

log = logging.getLogger(__name__)

BATCH_PHONES = 1500  # about two minutes of speech
_LIMITED_PEAK = 0.9899
_LIMITED = "A sentence would have clipped, and was turned down. Lower energy."


class PredictedSentence(NamedTuple):
    """An utterance with all that is needed to render it. A plan keeps these."""

    utterance: Utterance
    prediction: Prediction
    controls: Controls


class Synthesiser:
    """Calls a backend, and gives its arrays their words, times and notices."""

    def __init__(self, backend: Backend, settings: MelSettings) -> None:
        self._backend, self._settings = backend, settings
        self._logged: set[str] = set()

    def predict(self, utterances: Sequence[Utterance]) -> list[PredictedSentence]:
        """Predict the prosody of a batch of utterances."""
        predictions = self._backend.predict([utterance.sentence() for utterance in utterances])
        controls = [utterance.controls(self._settings.frame_seconds) for utterance in utterances]
        return list(map(PredictedSentence, utterances, predictions, controls))

    def render(
        self, sentences: Sequence[PredictedSentence], low_latency: bool = False
    ) -> list[RenderedSentence]:
        """Render a batch of predicted sentences."""
        controls, left_out = zip(
            *(shorten_breaks(each.controls, self._settings) for each in sentences), strict=True
        )
        predictions = [each.prediction for each in sentences]
        renderings = self._backend.render(predictions, controls, low_latency)
        return [
            RenderedSentence(self._speech(sentence.utterance, rendering), rendering, frames)
            for sentence, rendering, frames in zip(sentences, renderings, left_out, strict=True)
        ]

    def synthesise_in_batches(self, utterances: Sequence[Utterance]) -> Iterator[RenderedSentence]:
        """Predict and render any number of utterances, about `BATCH_PHONES` phones at a time."""
        start = phones = 0
        for end, utterance in enumerate(utterances, start=1):
            phones += len(utterance.phones)
            if phones >= BATCH_PHONES or end == len(utterances):
                yield from self.render(self.predict(utterances[start:end]))
                start, phones = end, 0

    def _speech(self, utterance: Utterance, rendering: Rendering) -> Speech:
        audio, words = np.asarray(rendering.audio), utterance.words
        if not np.isfinite(audio).all():
            raise VoiceError(
                "This voice gives NaN. Try precision=fp32, an earlier checkpoint, or a lower "
                "pitch_range or energy."
            )
        word_times, phone_times = timings(
            [word.text for word in words],
            utterance.phones,
            rendering.lengths.tolist(),
            self._settings.frame_seconds,
        )
        speech = Speech(
            limit(audio),
            rendering.mel.T,
            self._settings,
            " ".join(word.text + word.pause for word in words),
            word_times,
            phone_times,
            _written(words, word_times),
            list(utterance.notices),
        )
        if np.abs(speech.audio).max() >= _LIMITED_PEAK:
            with collecting(speech.notices):
                notify(log, "too loud", _LIMITED, self._logged)
        return speech


def _written(words: Sequence[Word], times: Sequence[Timing]) -> list[Timing]:
    """Return the text as written, in pieces that each last as long as the words said for them."""
    pieces: list[Timing] = []
    for word, time in zip(words, times, strict=True):
        if word.written or not pieces:
            pieces.append(replace(time, text=word.written))
        else:
            pieces[-1] = replace(pieces[-1], end=time.end)
    return pieces
