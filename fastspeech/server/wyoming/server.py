"""Accepting Wyoming connections, and ending them when the server stops."""

import asyncio
import logging
import socket

from fastspeech.server.errors import RequestError, as_request_error
from fastspeech.server.scheduler import Scheduler
from fastspeech.server.wyoming.info import describe
from fastspeech.server.wyoming.session import Session
from fastspeech.server.wyoming.transport import EventTransport, largest_event

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # as often as uvicorn looks for the end of its own requests


class WyomingServer:
    """The Wyoming server on a listening socket, which shares HTTP's scheduler and event loop."""

    def __init__(self, scheduler: Scheduler, listener: socket.socket) -> None:
        self._scheduler, self._listener, self._info = scheduler, listener, describe(scheduler)
        self._connections: dict[asyncio.Task[None], tuple[Session, asyncio.Task[None]]] = {}

    async def start(self) -> None:
        """Start to accept connections."""
        self._server = await asyncio.start_server(
            self._accept, sock=self._listener, limit=largest_event(self._scheduler)
        )

    async def stop(self) -> None:
        """End each connection when its request is done, or when the scheduler is stopping."""
        self._server.close()
        while self._connections:
            await asyncio.wait(self._connections, timeout=_POLL_SECONDS)
            for session, answering in self._connections.values():
                if not session.busy or self._scheduler.stopping.is_set():
                    answering.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        transport = EventTransport(self._scheduler, reader, writer)
        session = Session(self._scheduler, self._info, transport)
        answering = asyncio.create_task(session.run())
        connection = asyncio.create_task(_close_after(answering, transport))
        self._connections[connection] = session, answering
        connection.add_done_callback(self._connections.pop)


async def _close_after(answering: asyncio.Task[None], transport: EventTransport) -> None:
    """Wait for a session to end, tell its client of any error, and close its connection."""
    try:
        await asyncio.wait([answering])
        if answering.cancelled():
            error = RequestError("shutting_down", "The server is stopping. Try again later.")
        else:
            failure = answering.exception()
            if not isinstance(failure, Exception) or isinstance(failure, ConnectionError):
                return
            error = as_request_error(failure)
        log.info(f"Ended a Wyoming connection: {error.code}.")
        await transport.send_last_error(error)
    finally:
        transport.close()
