"""Reading and writing one client's events, within limits of size and time."""

import asyncio
from contextlib import suppress

from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event

from fastspeech.server import streaming
from fastspeech.server.errors import RequestError
from fastspeech.server.request_body import json_limit
from fastspeech.server.scheduler import Scheduler

IDLE_SECONDS = 120.0  # between events; a chat model may pause to think or to call a tool
EVENT_SECONDS = 10.0  # from an event's first byte to its last
_LAST_WORD_SECONDS = 0.5


def largest_event(scheduler: Scheduler) -> int:
    """Return the most bytes that an event may have."""
    return json_limit(scheduler.config.max_characters)


class _BoundedReader:
    """The reader of one event for `async_read_event`, which would read any length it is told."""

    def __init__(self, reader: asyncio.StreamReader, first: bytes, limit: int) -> None:
        self._reader, self._first, self._left = reader, first, limit

    async def readline(self) -> bytes:
        line = self._first + await self._reader.readuntil()
        self._spend(len(line))
        return line

    async def readexactly(self, count: int) -> bytes:
        self._spend(count)
        return await self._reader.readexactly(count)

    def _spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise asyncio.LimitOverrunError("The event is too large.", 0)


class EventTransport:
    """One connection's events. `reader` must have `largest_event` as its limit."""

    def __init__(
        self, scheduler: Scheduler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._scheduler, self._reader, self._writer = scheduler, reader, writer
        # `send` then returns only when the system has all of an event, so `close` loses none.
        writer.transport.set_write_buffer_limits(0)

    async def receive(self) -> Event | None:
        """Return the next event, or None if the client has closed the connection."""
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                first = await self._reader.read(1)
            if not first:
                return None
            async with asyncio.timeout(EVENT_SECONDS):
                return await self._read_event(first)
        except (TimeoutError, asyncio.IncompleteReadError):
            message = "No whole event arrived in time. Connect and send the request again."
            raise RequestError("request_timeout", message) from None
        except asyncio.LimitOverrunError:
            problem = f"The event has over {largest_event(self._scheduler):,} bytes"
            raise RequestError("request_too_large", self._scheduler.too_long(problem)) from None

    async def send(self, message: Eventable, unplayed_seconds: float = 0.0) -> None:
        """Send an event, or raise `ConnectionError` if the client has left or stopped reading."""
        try:
            # A player may take nothing more until it has played all that it has.
            async with asyncio.timeout(streaming.STALL_SECONDS + unplayed_seconds):
                await async_write_event(message.event(), self._writer)
        except TimeoutError:
            raise ConnectionError("The client stopped reading.") from None
        except OSError:
            raise ConnectionError("The client left.") from None

    async def send_last_error(self, error: RequestError) -> None:
        """Tell the client why its connection is ending, if it is there to be told."""
        with suppress(OSError):  # which a timeout is too
            async with asyncio.timeout(_LAST_WORD_SECONDS):
                await self.send(Error(text=str(error), code=error.code))
                self._writer.write_eof()
                # Closing with input unread resets the connection, and the client loses the error.
                while await self._reader.read(2**16):
                    pass

    def close(self) -> None:
        """Close the connection, without waiting for a client that takes nothing."""
        self._writer.transport.abort()

    async def _read_event(self, first: bytes) -> Event:
        # Any web page can make a browser post events to this port, but only after HTTP's first
        # line. So the connection ends at the first thing that is not an event.
        if first == b"{":
            reader = _BoundedReader(self._reader, first, largest_event(self._scheduler))
            with suppress(AttributeError, KeyError, RecursionError, TypeError):
                event = await async_read_event(reader)  # type: ignore[arg-type]
                if event and isinstance(event.type, str) and isinstance(event.data, dict):
                    return event
        raise RequestError(
            "invalid_event",
            'This port takes only Wyoming events, such as {"type": "describe"} on one line. '
            "For HTTP, use the server's other port.",
        )
