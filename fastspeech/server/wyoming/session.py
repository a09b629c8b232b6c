"""Answering one client's events with the scheduler's speech."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeStopped,
)

from fastspeech.audio.encoding import encode
from fastspeech.common.notices import counting
from fastspeech.server.errors import RequestError
from fastspeech.server.scheduler import Scheduler, SynthesisRequest, SynthesisTask
from fastspeech.server.wyoming.transport import EventTransport
from fastspeech.text.incremental import MarkedText, SentenceSplitter

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 2
_CHUNK_BYTES = 2048 * _SAMPLE_BYTES


class Session:
    """One connection's requests, which are answered in order."""

    def __init__(self, scheduler: Scheduler, info: Info, transport: EventTransport) -> None:
        self._scheduler, self._info, self._transport = scheduler, info, transport
        self._audio_format = scheduler.voice.sample_rate, _SAMPLE_BYTES, 1
        self._ignored_any = False
        self.busy = False  # whether a request has begun, and has not had all of its answer

    async def run(self) -> None:
        """Answer events until the client leaves. A `RequestError` should end the connection."""
        # A request that is left unfinished has lost its client, which `admit` only logs.
        while not self.busy and (event := await self._transport.receive()):
            if Synthesize.is_type(event.type):
                await self._synthesize(event)
            elif SynthesizeStart.is_type(event.type):
                await self._synthesize_stream(event)
            else:
                await self._answer_other(event)

    async def _synthesize(self, event: Event) -> None:
        request = self._request(event, _text(event))
        with self._scheduler.admit(request) as task:
            self.busy = True
            await self._transport.send(AudioStart(*self._audio_format))
            await self._speak(task)
            await self._transport.send(AudioStop(), task.seconds)
            self.busy = False

    async def _synthesize_stream(self, start: Event) -> None:
        """Speak a streamed text as one request, with one place and one count against each limit."""
        scheduler, request = self._scheduler, self._request(start, "")
        text_format = request.text_format or scheduler.config.text_format
        splitter = SentenceSplitter(scheduler.voice.language, scheduler.lexicon, text_format)
        with scheduler.admit(request) as task:
            self.busy, whole = True, ""
            await self._transport.send(AudioStart(*self._audio_format))
            while not SynthesizeStop.is_type((event := await self._next_in_stream()).type):
                if SynthesizeChunk.is_type(event.type):
                    await self._feed(task, splitter, _text(event))
                elif Synthesize.is_type(event.type):
                    whole = _text(event)  # the chunks again, for servers that cannot stream
                else:
                    await self._answer_other(event)
            if not task.request.text:
                await self._feed(task, splitter, whole)
            await self._speak_each(task, splitter.finish)
            await self._transport.send(AudioStop(), task.seconds)
            await self._transport.send(SynthesizeStopped(), task.seconds)
            self.busy = False

    async def _next_in_stream(self) -> Event:
        if event := await self._transport.receive():
            return event
        raise ConnectionError("The client left.")

    async def _feed(self, task: SynthesisTask, splitter: SentenceSplitter, chunk: str) -> None:
        text = task.request.text + chunk
        if len(text) > self._scheduler.config.max_characters:
            message = self._scheduler.too_long(f"The text has reached {len(text):,} characters")
            raise RequestError("string_above_max_length", message, "text")
        task.request = replace(task.request, text=text)
        await self._speak_each(task, partial(splitter.feed, chunk))

    async def _speak_each(self, task: SynthesisTask, split: Callable[[], list[MarkedText]]) -> None:
        """Speak the sentences that `split` returns, each in turn as the text of the one task."""

        def split_privately() -> list[MarkedText]:
            with counting(task.notice_counts):
                return split()

        request = task.request
        try:
            for text, text_format in await self._scheduler.on_request_thread(split_privately):
                task.request = replace(request, text=text, text_format=text_format)
                await self._speak(task)
        finally:
            task.request = request  # the log gives the length of the whole text

    async def _speak(self, task: SynthesisTask) -> None:
        samples = (encode([each.audio], "pcm", task.sample_rate) for each in task.sentences())
        next_samples = partial(next, samples, None)
        while (pcm := await self._scheduler.on_request_thread(next_samples)) is not None:
            for start in range(0, len(pcm), _CHUNK_BYTES):
                chunk = AudioChunk(*self._audio_format, pcm[start : start + _CHUNK_BYTES])
                await self._transport.send(chunk, task.seconds)

    async def _answer_other(self, event: Event) -> None:
        if Describe.is_type(event.type):
            await self._transport.send(self._info)
        elif Ping.is_type(event.type):
            text = _field(event.data, "text", str)
            await self._transport.send(Pong(text and text.encode(errors="replace").decode()))
        elif event.type.startswith("synthesize-"):
            raise RequestError(
                "invalid_event",
                "A stream's events are out of order. Send one synthesize-start, then each "
                "synthesize-chunk, then synthesize-stop.",
            )
        elif not self._ignored_any:  # the protocol asks a server to pass over what it does not know
            self._ignored_any = True
            log.info("Ignoring a Wyoming client's events that do not ask for speech.")

    def _request(self, event: Event, text: str) -> SynthesisRequest:
        """Return the scheduler's form of a `synthesize` or a `synthesize-start`."""
        voice = _field(event.data, "voice", dict) or {}
        text_format = _field(event.data, "text_format", str)
        if text_format == "text":  # which is all but SSML, so it may be a chat model's Markdown
            text_format = "plain" if self._scheduler.config.text_format == "plain" else "markdown"
        elif text_format not in (None, "ssml"):
            raise RequestError("invalid_value", "text_format must be text or ssml.", "text_format")
        speaker = _field(voice, "speaker", str) or _field(voice, "name", str)
        return SynthesisRequest(text, speaker=speaker, text_format=text_format)


def _text(event: Event) -> str:
    if (text := _field(event.data, "text", str)) is None:
        raise RequestError(
            "invalid_value", f"{event.type} has no text. Add it to its data.", "text"
        )
    return text


def _field(data: dict[str, Any], name: str, kind: type) -> Any:
    """Return a field, or None if it is absent. The package's classes check no types."""
    if (value := data.get(name)) is None or isinstance(value, kind):
        return value
    wanted = "a string" if kind is str else "an object"
    raise RequestError("invalid_value", f"{name} must be {wanted}.", name)
