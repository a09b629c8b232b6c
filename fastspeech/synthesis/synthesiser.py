"""From utterances to speech, through a backend."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.audio.io import CEILING
from fastspeech.audio.limiter import LOOKAHEAD_HOPS, limit_peaks, limit_true_peaks
from fastspeech.common.cpus import Item, Result, map_ahead
from fastspeech.common.notices import collecting, notify
from fastspeech.errors import VoiceError
from fastspeech.model.interface import Controls, Prediction, Rendering
from fastspeech.synthesis.backends.base import Backend, join_blocks
from fastspeech.synthesis.silences import RenderedSentence, mute_breaks, shorten_breaks
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.utterance import Utterance
from fastspeech.text import Timing, Word, timings

log = logging.getLogger(__name__)

BATCH_PHONES = 1500  # about two minutes of speech
_LIMITED = "Peaks that would have clipped were turned down. Lower energy."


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

    def render(self, sentences: Sequence[PredictedSentence]) -> list[RenderedSentence]:
        """Render a batch of predicted sentences."""
        pairs = zip(sentences, self._blocks(sentences), strict=True)
        return [self._finished(sentence, [*blocks]) for sentence, blocks in pairs]

    def synthesise(self, utterances: Iterable[Utterance]) -> Iterator[RenderedSentence]:
        """Predict and render each utterance alone, on every core."""
        return self.on_every_core(lambda each: self.render(self.predict([each]))[0], utterances)

    def on_every_core(
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Map `work`, which calls the backend, over several threads if each call uses one core."""
        return map_ahead(work, items) if self._backend.is_single_threaded else map(work, items)

    def synthesise_in_batches(self, utterances: Sequence[Utterance]) -> Iterator[RenderedSentence]:
        """As `synthesise`, but about `BATCH_PHONES` phones at a time if the backend gains by it."""
        if self._backend.is_single_threaded:
            yield from self.synthesise(utterances)
            return
        start = phones = 0
        for end, utterance in enumerate(utterances, start=1):
            phones += len(utterance.phones)
            if phones >= BATCH_PHONES or end == len(utterances):
                yield from self.render(self.predict(utterances[start:end]))
                start, phones = end, 0

    def stream(self, utterances: Iterable[Utterance], early: bool = True) -> Iterator[Speech]:
        """Yield each utterance's speech on demand, and with `early` the first's block by block."""
        for number, utterance in enumerate(utterances):
            [sentence] = self.predict([utterance])
            if early and number == 0:
                yield from self._early_parts(sentence)
            else:
                yield from self.render([sentence])[0].parts()

    def _early_parts(self, sentence: PredictedSentence) -> Iterator[Speech]:
        """Yield a sentence in parts that each end where a piece of the written text starts."""
        blocks, start = [], 0
        for block in self._blocks([sentence], low_latency=True)[0]:
            blocks.append(block)
            so_far = self._finished(sentence, blocks)
            if (frames := len(so_far.rendering.mel)) == block.lengths.sum():
                yield from so_far.parts(start)
                return
            times = (piece.start for piece in so_far.speech.written[1:])
            cuts = (round(time / self._settings.frame_seconds) for time in times)
            if stop := max(
                (cut for cut in cuts if start < cut < frames - LOOKAHEAD_HOPS), default=0
            ):
                yield from so_far.parts(start, start := stop)

    def _blocks(
        self, sentences: Sequence[PredictedSentence], low_latency: bool = False
    ) -> list[Iterator[Rendering]]:
        controls = [shorten_breaks(each.controls) for each in sentences]
        return self._backend.render([each.prediction for each in sentences], controls, low_latency)

    def _finished(self, sentence: PredictedSentence, blocks: list[Rendering]) -> RenderedSentence:
        rendering = mute_breaks(join_blocks(blocks), sentence.controls, self._settings.hop)
        speech = self._speech(sentence.utterance, rendering)
        return RenderedSentence(speech, rendering, sentence.controls.breaks)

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
        hop, ceiling = self._settings.hop, utterance.ceiling
        speech = Speech(
            limit_true_peaks(audio, hop, ceiling) if ceiling else limit_peaks(audio, hop),
            rendering.mel.T,
            self._settings,
            " ".join(word.text + word.pause for word in words),
            word_times,
            phone_times,
            _written(words, word_times),
            list(utterance.notices),
            _chapters(words, word_times),
        )
        # An audiobook's peaks are limited as a matter of course, through no fault of the user's.
        is_asked_for = ceiling is None or utterance.options.energy > 0
        if speech.audio is not audio and is_asked_for and np.abs(audio).max() > CEILING:
            with collecting(speech.notices):
                notify(log, "too loud", _LIMITED, self._logged)
        return speech


def _chapters(words: Sequence[Word], times: Sequence[Timing]) -> list[Timing]:
    """Return the chapters that start here. The silence before a sentence belongs to its chapter."""
    starts = zip(words, [0.0, *(time.start for time in times[1:])], strict=True)
    return [Timing(word.chapter, start, start) for word, start in starts if word.chapter]


def _written(words: Sequence[Word], times: Sequence[Timing]) -> list[Timing]:
    """Return the text as written, in pieces that each last as long as the words said for them."""
    pieces: list[Timing] = []
    for word, time in zip(words, times, strict=True):
        if word.written or not pieces:
            pieces.append(replace(time, text=word.written))
        else:
            pieces[-1] = replace(pieces[-1], end=time.end)
    return pieces
