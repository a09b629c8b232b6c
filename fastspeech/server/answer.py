"""Sending a job's answer, for as long as its client is there to take it."""

import asyncio
import json
import logging
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress

from starlette.types import Receive, Send

from fastspeech.errors import ConfigError, FastSpeechError, TextError
from fastspeech.server.bodies import EVENTS, Body, event
from fastspeech.server.protocol import ApiError
from fastspeech.server.worker import Job

log = logging.getLogger(__name__)

NOTICES = "X-Fastspeech-Notices"
PATIENCE_SECONDS = 30.0  # with a client that sends or reads nothing
_SLICE = 2**16
_LONGEST_HEADER = 2000  # proxies refuse long headers


class Answer:
    """Starlette's responses would not do: they miss a client that leaves before the first byte."""

    def __init__(self, job: Job, make: Callable[[Job], Body], threads: Executor) -> None:
        self._job, self._make, self._threads = job, make, threads
        self._started: str | None = None  # the media type, once the headers have gone

    async def deliver(self, receive: Receive, send: Send, stopping: asyncio.Event) -> None:
        began = time.monotonic()
        sending = asyncio.ensure_future(self._send_body(send))
        left = asyncio.ensure_future(receive())  # the body has been read, so only this can come
        stopped = asyncio.ensure_future(stopping.wait())
        try:
            await asyncio.wait([sending, left, stopped], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                failure = sending.exception()
            elif stopped.done():
                failure = ApiError(503, "shutting_down", "The server is stopping. Try again later.")
            else:
                failure = ConnectionError("The client left.")
        finally:
            self._job.cancel()
            for task in (sending, left, stopped):
                task.cancel()
        request, took = self._job.request, time.monotonic() - began
        spoken = f"{len(request.input):,} characters, {self._job.seconds:.1f} s of audio"
        kinds = ", ".join(f"{kind} ({count})" for kind, count in self._job.kinds.copy().items())
        if failure is None:
            log.info(f"Spoke {spoken}, in {took:.2f} s.{f' Notices: {kinds}.' if kinds else ''}")
        elif isinstance(failure, ConnectionError):
            log.info(f"Stopped at {spoken}. {failure}")
        elif self._started is None:
            raise _as_api_error(failure)
        else:
            await self._break_off(send, _as_api_error(failure))

    async def _send_body(self, send: Send) -> None:
        run = asyncio.get_running_loop().run_in_executor
        body = await run(self._threads, self._make, self._job)
        headers = {"Content-Type": body.media_type, "Cache-Control": "no-store"}
        if self._job.notices:
            headers[NOTICES] = _as_header(self._job.notices)
        if isinstance(body.content, bytes):
            headers["Content-Length"] = str(len(body.content))
        else:
            headers["X-Accel-Buffering"] = "no"  # or nginx holds a stream back
        raw = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": raw})
        self._started = body.media_type
        if isinstance(body.content, bytes):
            await self._write(send, body.content)
        else:
            while chunk := await run(self._threads, _next, body.content):
                await self._write(send, chunk)
        await self._write_slice(send, b"", more=False)

    async def _write(self, send: Send, data: bytes) -> None:
        """In slices, so that what a slow reader has not taken still counts as its request."""
        for start in range(0, len(data), _SLICE):
            await self._write_slice(send, data[start : start + _SLICE], more=True)

    async def _write_slice(self, send: Send, data: bytes, more: bool) -> None:
        try:
            # A player may take nothing more until it has played all that it has.
            async with asyncio.timeout(PATIENCE_SECONDS + self._job.seconds):
                await send({"type": "http.response.body", "body": data, "more_body": more})
        except TimeoutError:
            raise ConnectionError("The client stopped reading.") from None

    async def _break_off(self, send: Send, error: ApiError) -> None:
        """Plain audio has no place for an error. With no last chunk, it cannot pass as whole."""
        log.warning(f"Broke off a stream: {error.code}.")
        if self._started == EVENTS:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    last = event({"type": "error", **error.body})
                    await send({"type": "http.response.body", "body": last})


def _next(chunks: Iterator[bytes]) -> bytes:
    return next(chunks, b"")


def _as_api_error(failure: BaseException) -> ApiError:
    if isinstance(failure, ApiError):
        return failure
    if isinstance(failure, TextError):
        return ApiError(400, "invalid_value", str(failure), "input")
    if isinstance(failure, ConfigError):
        return ApiError(400, "invalid_value", str(failure))
    if isinstance(failure, FastSpeechError):
        return ApiError(500, "synthesis_failed", str(failure))
    # Its message may quote the client's text.
    log.error(
        f"{type(failure).__name__} at:\n{''.join(traceback.format_tb(failure.__traceback__))}"
    )
    return ApiError(500, "internal_error", "Speaking failed. The server's log has the cause.")


def _as_header(notices: list[str]) -> str:
    """A JSON list, in ASCII."""
    shown: list[str] = []
    for notice in notices:
        if len(json.dumps([*shown, notice])) > _LONGEST_HEADER:
            return json.dumps([*shown, f"There are {len(notices) - len(shown)} more."])
        shown.append(notice)
    return json.dumps(shown)
