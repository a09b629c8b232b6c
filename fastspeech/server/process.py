"""The server's process: its sockets, its start and its end."""

import asyncio
import errno
import gc
import logging
import secrets
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from fastspeech.common.allocator import share_one_heap
from fastspeech.config.serving import KEY_VARIABLE, NO_KEY, ServeConfig
from fastspeech.errors import ConfigError
from fastspeech.synthesis import backends

if TYPE_CHECKING:
    from fastspeech.server.wyoming import WyomingServer

log = logging.getLogger(__name__)

GRACE_SECONDS = 5  # for requests to finish in; `docker stop` waits for 10
HEADER_SECONDS = 10.0  # for a request's headers to arrive in
# uvicorn's words for a response that we broke off, and have reported with its reason.
_REPORTED = ("ASGI callable returned without completing", "Cancel 0 running")


class _HeaderTimeoutProtocol(H11Protocol):
    """uvicorn's HTTP protocol, with the time limit on a request's headers that it lacks."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_a_request()

    def on_response_complete(self) -> None:
        self._expect_a_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    def _expect_a_request(self) -> None:
        last = self.cycle

        def close_if_none_came() -> None:
            if self.cycle is last:
                self.transport.close()

        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEADER_SECONDS, close_if_none_came)


class Server(uvicorn.Server):
    """uvicorn's server, which at shutdown calls `end_requests` after a grace period.

    It starts and stops `wyoming` with itself.
    """

    def __init__(
        self,
        app: Callable[..., object],
        end_requests: Callable[[], None],
        wyoming: "WyomingServer | None" = None,
        **options: Any,
    ) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_HeaderTimeoutProtocol,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,  # a client may have put the key in its URL
                timeout_graceful_shutdown=GRACE_SECONDS + 1,
                **options,
            )
        )
        self._end_requests, self._wyoming = end_requests, wyoming
        logging.getLogger("uvicorn.error").addFilter(_is_unreported)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self._wyoming:
            await self._wyoming.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info(f"Stopping. Requests in progress have {GRACE_SECONDS} s to finish.")
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._end_requests)
        others = [self._wyoming.stop()] if self._wyoming else []
        await asyncio.gather(super().shutdown(sockets), *others)


def _is_unreported(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith(_REPORTED)


def run(config: ServeConfig) -> None:
    """Serve the voice until SIGTERM or Ctrl-C."""
    # uvicorn has its own handler while it runs, and calls this one when it has stopped.
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with listen(config.host, config.port) as listener, _listen_for_wyoming(config) as other:
            _serve(config, listener, other)
    finally:
        signal.signal(signal.SIGTERM, before)


def _listen_for_wyoming(config: ServeConfig) -> AbstractContextManager[socket.socket | None]:
    if config.wyoming_port is None:
        return nullcontext()
    # Never `host`, which may be open to others only because HTTP has a key.
    host = "127.0.0.1" if config.wyoming_host is None else config.wyoming_host
    return listen(host, config.wyoming_port, "wyoming_")


def _serve(
    config: ServeConfig, listener: socket.socket, wyoming_listener: socket.socket | None
) -> None:
    share_one_heap()
    # Imported only now, so that a port in use is reported at once.
    from fastspeech.server.access import is_loopback
    from fastspeech.server.app import create_app
    from fastspeech.server.scheduler import Scheduler, backend_of

    host, port = listener.getsockname()[:2]
    made_key = None if config.api_key or is_loopback(host) else secrets.token_urlsafe(24)
    key = made_key or config.api_key
    config = replace(config, api_key=None if str(key).lower() == NO_KEY else key)
    runtime = backends.runtime(backend_of(config), config.kernels, config.threads or 1)
    with runtime, Scheduler(config) as scheduler:
        app = create_app(scheduler, is_loopback(host))
        wyoming = None
        if wyoming_listener:
            from fastspeech.server.wyoming import WyomingServer

            wyoming = WyomingServer(scheduler, wyoming_listener)
        server = Server(
            app, scheduler.stopping.set, wyoming, callback_notify=_collect, timeout_notify=1
        )
        _announce(config, host, port, made_key)
        if wyoming_listener:
            host, port = wyoming_listener.getsockname()[:2]
            _announce_wyoming(host, port, is_loopback(host))
        gc.freeze()  # so that a collection need not visit all that the libraries have made
        try:
            server.run([listener])
        finally:
            gc.unfreeze()


async def _collect() -> None:
    """Collect garbage, since PyAV leaves each encoder and its buffers in a reference cycle."""
    gc.collect()


def listen(host: str, port: int, prefix: str = "") -> socket.socket:
    """Return a listening socket, or raise a `ConfigError` that says which key to change.

    `prefix` comes before `host` and `port` in the names of those keys.
    """
    if not host:  # which a socket would take for every address
        raise ConfigError(
            f"{prefix}host is empty. Set it to 127.0.0.1, or to 0.0.0.0 for other machines."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = (
                f"Port {port} is in use. "
                f"Stop the program that has it, or set another {prefix}port=."
            )
        elif error.errno == errno.EACCES:
            problem = (
                f"This user may not listen on port {port}. Set {prefix}port= to one above 1023."
            )
        else:
            problem = (
                f"Cannot listen on {prefix}host={host}. "
                "Set it to an address of this machine with no port, such as 127.0.0.1 or 0.0.0.0."
            )
        raise ConfigError(problem) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _announce(config: ServeConfig, host: str, port: int, made_key: str | None) -> None:
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info(
        f"Serving the page at {url}/ and the API at {url}/v1, "
        f"with {'a' if config.api_key else 'no'} key.\n"
        f"Limits: {config.max_characters:,} characters and {config.max_seconds:g} s of audio "
        f"a request, and {config.max_requests} requests at once."
    )
    if made_key:
        log.warning(
            f"Other machines can connect, so clients must send this key: {made_key}\n"
            f"Set {KEY_VARIABLE} to keep one key across restarts, or api_key={NO_KEY} for none."
        )


def _announce_wyoming(host: str, port: int, loopback: bool) -> None:
    serving = f"Serving Wyoming on {host}, port {port}."
    if loopback:
        log.info(f"{serving} For Home Assistant on another machine, set wyoming_host=0.0.0.0.")
    else:
        log.warning(f"{serving} It has no key, so any machine that reaches it can use the voice.")
