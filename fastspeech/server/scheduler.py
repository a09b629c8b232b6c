"""Sharing one voice among requests, within the server's limits. This module knows no protocol."""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

from fastspeech.common.cpus import usable_cores
from fastspeech.common.notices import collecting, counting, notify
from fastspeech.config.serving import ServeConfig
from fastspeech.errors import ConfigError, NoWordsError, TextError
from fastspeech.model.interface import Speaker
from fastspeech.server.errors import RequestError, as_request_error
from fastspeech.synthesis import Speech, Voice, read_voice
from fastspeech.synthesis.backends import choose_backend
from fastspeech.synthesis.silences import silent_parts
from fastspeech.synthesis.speakers import find_speakers
from fastspeech.synthesis.voice import Options
from fastspeech.text import Lexicon
from fastspeech.text.markup.parsing import read_document

log = logging.getLogger(__name__)

T = TypeVar("T")

_SLOWEST_PACE = 0.2  # or one sentence could last ten minutes, take gigabytes and hold up the rest
_ANY_PITCH = 150.0  # hertz
_WORDLESS_SECONDS = 0.25


@dataclass(frozen=True)
class SynthesisRequest:
    """A text to speak and its controls. `None` stands for the server's default."""

    text: str
    speaker: str | None = None
    text_format: str | None = None
    pace: float = 1.0
    pitch: float = 0.0
    pitch_range: float = 1.0
    energy: float = 0.0
    temperature: float | None = None
    seed: int | None = None
    notices: Mapping[str, str] = field(default_factory=dict)  # the protocol's own, by their kind
    measured_speaker: Speaker | None = None  # from a recording, in place of `speaker`
    # If true, the protocol bounds the text, and takes a piece of its speech from `by_sentence`.
    in_pieces: bool = False


def backend_of(config: ServeConfig) -> str:
    placement = config.device, config.precision, config.vocoder
    return choose_backend(config.backend, *placement, config.kernels)


class Scheduler:
    """The owner of the voice, on whose threads requests take turns, a sentence each.

    So a long request does not hold up a short one. ONNX Runtime gets a thread for each core. torch
    gets one, on which the voice is loaded too, or it would keep a second team of its own threads.
    """

    def __init__(self, config: ServeConfig) -> None:
        self.config = config
        self.requests = 0  # in progress or waiting; only the event loop touches it
        self.stopping = asyncio.Event()  # set to end every request that is in progress
        workers = (config.threads or usable_cores()) if backend_of(config) == "onnx" else 1
        self._voice_threads = ThreadPoolExecutor(workers, "fastspeech-voice")
        self._request_threads = ThreadPoolExecutor(config.max_requests, "fastspeech-request")
        self.voice = self.on_voice_thread(self._load_voice)
        self.lexicon = Lexicon.load(config.lexicon, self.voice.language) if config.lexicon else None
        self.default_speaker = self.voice.speakers[0] if config.speaker is None else config.speaker
        find_speakers(self.default_speaker, self.voice.speakers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._voice_threads.shutdown(cancel_futures=True)
        self._request_threads.shutdown(wait=False)

    def on_voice_thread(self, step: Callable[[], T]) -> T:
        """Call `step` on one of the voice's threads, in its turn, and block until it returns."""
        return self._voice_threads.submit(step).result()

    async def on_request_thread(self, step: Callable[[], T]) -> T:
        """Await a blocking `step`, such as reading a task's sentences and encoding them.

        Raises `RequestError` as soon as the server is stopping, even in the middle of a sentence.
        """
        result = asyncio.get_running_loop().run_in_executor(self._request_threads, step)
        stopped: asyncio.Future[Any] = asyncio.create_task(self.stopping.wait())
        try:
            await asyncio.wait([result, stopped], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise RequestError("shutting_down", "The server is stopping. Try again later.")
            return result.result()
        finally:
            result.cancel()
            stopped.cancel()

    @contextmanager
    def admit(self, request: SynthesisRequest) -> Iterator["SynthesisTask"]:
        """Hold one of the `max_requests` places, and yield the task that speaks `request`.

        Leaving the block stops the task. A `ConnectionError` in the block means that the client has
        gone, and is only logged. Any other failure comes out as a `RequestError`.
        """
        task, began = SynthesisTask(self, request), time.monotonic()
        with self.place():
            try:
                yield task
            except ConnectionError as reason:
                log.info(f"Stopped at {task.progress}. {reason}")
            else:
                kinds = ", ".join(f"{kind} ({count})" for kind, count in task.notice_counts.items())
                notices = f" Notices: {kinds}." if kinds else ""
                log.info(f"Spoke {task.progress}, in {time.monotonic() - began:.2f} s.{notices}")
            finally:
                task.cancel()

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold one of the `max_requests` places. A failure comes out as a `RequestError`."""
        if self.requests >= self.config.max_requests:
            raise RequestError(
                "rate_limit_exceeded",
                f"The server has {self.requests} requests in progress, which is its max_requests. "
                "Try again shortly.",
            )
        self.requests += 1
        try:
            yield
        except Exception as failure:
            raise as_request_error(failure) from None
        finally:
            self.requests -= 1

    def too_long(self, problem: str) -> str:
        """Return the message for a request past `max_characters`, which starts with `problem`."""
        return (
            f"{problem}, and the limit is {self.config.max_characters:,} characters. "
            "Send the text in parts, or raise the server's max_characters."
        )

    def _load_voice(self) -> Voice:
        config = self.config
        stored, precision = read_voice(config.ckpt, config.reference), config.precision or "auto"
        voice = Voice(stored, config.device, precision, config.vocoder, backend_of(config))
        voice.warm_up()
        self.mel_settings = stored.mel
        return voice


class SynthesisTask:
    """The speech of one request. Each sentence is made only when it is asked for."""

    def __init__(self, scheduler: Scheduler, request: SynthesisRequest) -> None:
        if len(request.text) > scheduler.config.max_characters and not request.in_pieces:
            message = scheduler.too_long(f"input has {len(request.text):,} characters")
            raise RequestError("string_above_max_length", message, "text")
        name = request.speaker or scheduler.default_speaker
        self._speaker = request.measured_speaker or name
        try:
            find_speakers(name, scheduler.voice.speakers)
        except ConfigError as error:
            raise RequestError("invalid_value", str(error), "speaker") from error
        self.request, self.sample_rate = request, scheduler.voice.sample_rate
        self.seconds, self.frames = 0.0, 0  # so far
        self.notices = list(request.notices.values())  # for the client
        self.notice_counts = Counter(request.notices.keys())  # by kind, for the log
        self._scheduler, self._cancelled = scheduler, threading.Event()

    @property
    def progress(self) -> str:
        """The size of the request and of its speech so far, for the log."""
        return f"{len(self.request.text):,} characters, {self.seconds:.1f} s of audio"

    def cancel(self) -> None:
        """Stop the task, from any thread. The reader of `sentences` gets `CancelledError`."""
        self._cancelled.set()

    def sentences(self) -> Iterator[Speech]:
        """Yield the speech of each sentence. This blocks, so read it in `on_request_thread`."""
        stream = self._in_turn(partial(self._open_stream, self._scheduler.voice.stream))
        for speech in self._each_in_turn(stream or self._silence()):
            self.count(speech)
            yield speech

    def by_sentence(self) -> Iterator[Iterator[Speech]]:
        """Yield each sentence's parts, which are made only if they are read.

        This blocks as `sentences` does. The caller must `count` each part that it sends.
        """
        stream = self._in_turn(partial(self._open_stream, self._scheduler.voice.stream_by_sentence))
        return map(self._each_in_turn, self._each_in_turn(stream or iter([self._silence()])))

    def count(self, speech: Speech) -> None:
        """Add speech to the task's totals and notices, and raise if it passes `max_seconds`."""
        self.seconds += speech.seconds
        self.frames += speech.mel.shape[1]
        self._check_length(self.seconds)
        self.notices += [notice for notice in speech.notices if notice not in self.notices]

    def _each_in_turn(self, items: Iterator[T]) -> Iterator[T]:
        while (item := self._in_turn(lambda: next(items, None))) is not None:
            yield item

    def _in_turn(self, step: Callable[[], T]) -> T:
        def unless_cancelled() -> T:
            if self._cancelled.is_set():
                raise CancelledError
            with counting(self.notice_counts):
                return step()

        return self._scheduler.on_voice_thread(unless_cancelled)

    def _open_stream(self, speak: Callable[..., Iterator[T]]) -> Iterator[T] | None:
        """Start one of the voice's streams. Return None, with a notice, for a wordless text.

        Chat clients send an emoji or "..." as a sentence, and stop playing at an error.
        """
        try:
            return speak(self.request.text, **self._checked_options())
        except NoWordsError as error:
            if not self.request.text.strip():
                raise
            with collecting(self.notices):
                notify(log, "no words", f"{error} A short silence takes its place.")
            return None

    def _silence(self) -> Iterator[Speech]:
        settings = self._scheduler.mel_settings
        return silent_parts(round(_WORDLESS_SECONDS / settings.frame_seconds), settings)

    def _checked_options(self) -> Options:
        request, scheduler, config = self.request, self._scheduler, self._scheduler.config
        text_format = request.text_format or config.text_format
        if "<break" in request.text or "<prosody" in request.text:
            with suppress(TextError), counting(Counter()):  # the voice reports what it finds
                self._check_markup(text_format)
        return Options(
            pace=request.pace,
            pitch=request.pitch,
            pitch_range=request.pitch_range,
            energy=request.energy,
            temperature=config.temperature if request.temperature is None else request.temperature,
            seed=config.seed if request.seed is None else request.seed,
            speaker=self._speaker,
            lexicon=scheduler.lexicon,
            text_format=text_format,
        )

    def _check_markup(self, text_format: str) -> None:
        """Refuse markup past the limits before any work: a few characters can ask for hours."""
        text, language = self.request.text, self._scheduler.voice.language
        document = read_document(text, language, lambda speaker: _ANY_PITCH, text_format)
        if not self.request.in_pieces:
            self._check_length(sum(document.breaks.values()))
        if self.request.pace * min(style.rate for _, style in document.styles) < _SLOWEST_PACE:
            raise RequestError(
                "invalid_value",
                f"speed times SSML's rate must be at least {_SLOWEST_PACE}. Raise one of them.",
                "pace",
            )

    def _check_length(self, seconds: float) -> None:
        if seconds > (most := self._scheduler.config.max_seconds):
            raise RequestError(
                "audio_too_long",
                f"The audio would last over {most:g} s. Send less text or shorter breaks, "
                "or raise the server's max_seconds.",
                "text",
            )
