"""The one thread that runs the voice, and a request's speech from it."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Self, TypeVar

from fastspeech.common.notices import counting
from fastspeech.config.serving import ServeConfig
from fastspeech.errors import ConfigError, TextError
from fastspeech.server.protocol import OPENAI_VOICES, ApiError, SpeechRequest
from fastspeech.synthesis import Speech, Voice
from fastspeech.synthesis.speakers import find_speakers
from fastspeech.text import Lexicon
from fastspeech.text.markup.formats import read_document

Result = TypeVar("Result")

_SLOWEST = 0.2  # or one sentence could last ten minutes, take gigabytes and hold up the rest
_ANY_PITCH = 150.0  # hertz


class Worker:
    """Requests take turns here, a sentence each, so a long one does not hold up a short one.

    With one thread, no request can disturb another's state in eSpeak NG or the model. The voice is
    loaded on it too, or torch would keep a second team of threads.
    """

    def __init__(self, config: ServeConfig) -> None:
        self.config = config
        self._thread = ThreadPoolExecutor(1, "fastspeech-voice")
        self.voice = self.run(self._load)
        self.lexicon = Lexicon.load(config.lexicon, self.voice.language) if config.lexicon else None
        self.speaker = self.voice.speakers[0] if config.speaker is None else config.speaker
        find_speakers(self.speaker, self.voice.speakers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def run(self, step: Callable[[], Result]) -> Result:
        return self._thread.submit(step).result()

    def _load(self) -> Voice:
        config = self.config
        precision = config.precision or "auto"
        return Voice.load(
            config.ckpt, device=config.device, precision=precision, vocoder=config.vocoder
        )


class Job:
    """One request's speech. A sentence is made only when it is asked for."""

    def __init__(self, worker: Worker, request: SpeechRequest) -> None:
        self.request, self.sample_rate = request, worker.voice.sample_rate
        self.seconds, self.frames = 0.0, 0  # so far
        self._worker, self._cancelled = worker, threading.Event()
        ignored = request.ignored()
        self.notices, self.kinds = list(ignored.values()), Counter(ignored.keys())
        self._speaker = self._choose_speaker(request.voice)

    def cancel(self) -> None:
        """From any thread. Whoever is reading `parts` gets `CancelledError`."""
        self._cancelled.set()

    def parts(self) -> Iterator[Speech]:
        stream = self._in_turn(self._open)
        while (part := self._in_turn(lambda: next(stream, None))) is not None:
            self.seconds += part.seconds
            self.frames += part.mel.shape[1]
            self._check_length(self.seconds)
            self.notices += [notice for notice in part.notices if notice not in self.notices]
            yield part

    def _in_turn(self, step: Callable[[], Result]) -> Result:
        def unless_cancelled() -> Result:
            if self._cancelled.is_set():
                raise CancelledError
            with counting(self.kinds):
                return step()

        return self._worker.run(unless_cancelled)

    def _open(self) -> Iterator[Speech]:
        request, worker = self.request, self._worker
        text_format = request.text_format or worker.config.text_format
        if "<break" in request.input or "<prosody" in request.input:
            with suppress(TextError), counting(Counter()):  # the voice reports what it finds
                self._check_markup(text_format)
        return worker.voice.stream(
            request.input,
            pace=request.speed,
            pitch=request.pitch,
            pitch_range=request.pitch_range,
            energy=request.energy,
            speaker=self._speaker,
            lexicon=worker.lexicon,
            text_format=text_format,
        )

    def _choose_speaker(self, name: str) -> str:
        known, default = self._worker.voice.speakers, self._worker.speaker
        if not name:
            return default
        if name.lower() in OPENAI_VOICES and name not in known:
            self.notices.append(f"There is no speaker {name!r}; speaking as {default!r}.")
            self.kinds["another speaker"] += 1
            return default
        try:
            find_speakers(name, known)
        except ConfigError as error:
            raise ApiError(400, "invalid_value", str(error), "voice") from error
        return name

    def _check_markup(self, text_format: str) -> None:
        """A few characters of it can ask for hours, so it is measured before any work is done."""
        text, language = self.request.input, self._worker.voice.language
        document = read_document(text, language, lambda speaker: _ANY_PITCH, text_format)
        self._check_length(sum(document.breaks.values()))
        if self.request.speed * min(style.rate for _, style in document.styles) < _SLOWEST:
            message = f"speed times SSML's rate must be at least {_SLOWEST}. Raise one of them."
            raise ApiError(400, "invalid_value", message, "speed")

    def _check_length(self, seconds: float) -> None:
        if seconds > (most := self._worker.config.max_seconds):
            raise ApiError(
                400,
                "audio_too_long",
                f"The audio would last over {most:g} s. Send less text or shorter breaks, "
                "or raise the server's max_seconds.",
                "input",
            )
