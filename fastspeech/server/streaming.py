"""Sending speech over HTTP, for as long as the client is there to take it."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from fastspeech.server.errors import RequestError, as_request_error
from fastspeech.server.scheduler import Scheduler, SynthesisRequest, SynthesisTask

log = logging.getLogger(__name__)

NOTICES_HEADER = "X-Fastspeech-Notices"
STALL_SECONDS = 30.0  # how long a client may send or read nothing
_LAST_WORD_SECONDS = 0.5  # for a stopping server to tell a client so
_SLICE_BYTES = 2**16
_LONGEST_HEADER = 2000  # proxies refuse long headers


@dataclass(frozen=True)
class Body:
    """The content of a response: whole, or as chunks that block while the voice speaks."""

    media_type: str
    content: bytes | Iterator[bytes]
    error_chunk: Callable[[RequestError], bytes] | None = None  # if a stream can end in an error


class SpeechResponse(StreamingResponse):
    """A response that waits for its speech before it sends a status, and drops a stalled reader.

    `make_body` runs on a request's thread. An error from it is still an ordinary error response.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        request: SynthesisRequest,
        make_body: Callable[[SynthesisTask], Body],
    ) -> None:
        super().__init__((), headers={"Cache-Control": "no-store"})
        self._scheduler, self._request, self._make_body = scheduler, request, make_body
        self._started = False  # whether it is too late to change the status
        self._error_sent: RequestError | None = None  # as the stream's last chunk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._scheduler.admit(self._request) as task:
                await self._send_while_connected(task, receive, send)
        except RequestError as error:
            if not self._started:
                raise
            # Plain audio has no place for an error. With no last chunk, it cannot pass as whole.
            log.warning(f"Broke off a stream: {error.code}.")

    async def _send_while_connected(
        self, task: SynthesisTask, receive: Receive, send: Send
    ) -> None:
        sending = asyncio.create_task(self._send(task, send))
        left = asyncio.create_task(self.listen_for_disconnect(receive))
        stopped = asyncio.create_task(self._scheduler.stopping.wait())
        try:
            await asyncio.wait([sending, left, stopped], return_when=asyncio.FIRST_COMPLETED)
            if stopped.done():
                await asyncio.wait([sending], timeout=_LAST_WORD_SECONDS)
            if not sending.done():
                raise ConnectionError("The client left." if left.done() else "The server stopped.")
            sending.result()
        finally:
            for each in (sending, left, stopped):
                each.cancel()

    async def _send(self, task: SynthesisTask, send: Send) -> None:
        async def send_unless_stalled(message: Message) -> None:
            try:
                # A player may take nothing more until it has played all that it has.
                async with asyncio.timeout(STALL_SECONDS + task.seconds):
                    await send(message)
            except TimeoutError:
                raise ConnectionError("The client stopped reading.") from None

        body = await self._scheduler.on_request_thread(partial(self._make_body, task))
        self.headers["Content-Type"] = body.media_type
        if task.notices:
            self.headers[NOTICES_HEADER] = _notices_header(task.notices)
        if isinstance(body.content, bytes):
            self.headers["Content-Length"] = str(len(body.content))
        else:
            self.headers["X-Accel-Buffering"] = "no"  # or nginx holds a stream back
        self.body_iterator, self._started = self._slices(body), True
        await self.stream_response(send_unless_stalled)
        if self._error_sent:
            raise self._error_sent

    async def _slices(self, body: Body) -> AsyncIterator[bytes]:
        """Yield the body in slices, so that a slow reader keeps its place until it has read all."""
        async for chunk in self._chunks(body):
            for start in range(0, len(chunk), _SLICE_BYTES):
                yield chunk[start : start + _SLICE_BYTES]

    async def _chunks(self, body: Body) -> AsyncIterator[bytes]:
        if isinstance(content := body.content, bytes):
            yield content
            return
        try:
            while chunk := await self._scheduler.on_request_thread(lambda: next(content, b"")):
                yield chunk
        except Exception as failure:
            if not body.error_chunk:
                raise
            self._error_sent = as_request_error(failure)
            yield body.error_chunk(self._error_sent)


def _notices_header(notices: list[str]) -> str:
    """Return as many of the notices as fit in a header, as a JSON list in ASCII."""
    shown: list[str] = []
    for notice in notices:
        if len(json.dumps([*shown, notice])) > _LONGEST_HEADER:
            return json.dumps([*shown, f"There are {len(notices) - len(shown)} more."])
        shown.append(notice)
    return json.dumps(shown)
