"""The routes, and what a request must pass before it is spoken."""

import asyncio
import hmac
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fastspeech.config.serving import ServeConfig
from fastspeech.pages import fill_template
from fastspeech.server import answer, bodies
from fastspeech.server.access import Gate
from fastspeech.server.protocol import MODEL, ApiError, SpeechRequest
from fastspeech.server.worker import Job, Worker

_HERE = Path(__file__).parent
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; media-src blob:; form-action 'none'",
    "Cache-Control": "no-cache",
}
_BYTES_A_CHARACTER, _OTHER_BYTES = 12, 2**16  # JSON may write an emoji as two \u escapes


class Api:
    def __init__(self, worker: Worker, config: ServeConfig, loopback: bool = True) -> None:
        self._worker, self._config = worker, config
        self._requests = 0  # in progress or waiting; only the event loop touches it
        self._encoders = ThreadPoolExecutor(config.max_requests, "fastspeech-request")
        self._stopping = asyncio.Event()
        self._model = {
            "id": MODEL,
            "object": "model",
            "created": int(time.time()),
            "owned_by": MODEL,
        }
        page = fill_template(
            _HERE / "studio.html",
            needs_key=bool(config.api_key),
            max_characters=config.max_characters,
            language=worker.voice.language,
        )
        script = (_HERE / "studio.js").read_bytes()
        routed = Starlette(
            routes=[
                Route("/", _fixed(page, "text/html")),
                Route("/studio.js", _fixed(script, "text/javascript")),
                Route("/preview", self._preview, methods=["POST"]),
                Route("/health", self._health),
                Route("/v1/audio/speech", self._speech, methods=["POST"]),
                Route("/v1/models", self._models),
                Route("/v1/models/{name:path}", self._one_model),
                # These two are not OpenAI's, but Open WebUI asks for them.
                Route("/v1/audio/models", self._models),
                Route("/v1/audio/voices", self._voices),
            ],
            exception_handlers={ApiError: _refuse, HTTPException: _no_route},
        )
        self.app = Gate(routed, config, loopback)

    def give_up(self) -> None:
        """End every request that is in progress."""
        self._stopping.set()

    async def _health(self, request: Request) -> Response:
        names = ("max_characters", "max_seconds", "max_requests")
        limits = {name: getattr(self._config, name) for name in names}
        return JSONResponse({"status": "ok", "requests": self._requests, **limits})

    async def _models(self, request: Request) -> Response:
        self._authorise(request)
        return JSONResponse({"object": "list", "data": [self._model], "models": [self._model]})

    async def _one_model(self, request: Request) -> Response:
        self._authorise(request)
        return JSONResponse(self._model)

    async def _voices(self, request: Request) -> Response:
        self._authorise(request)
        names = dict.fromkeys([self._worker.speaker, *self._worker.voice.speakers])
        return JSONResponse({"voices": [{"id": name, "name": name} for name in names]})

    async def _speech(self, request: Request) -> ASGIApp:
        job = await self._job(request)
        if job.request.stream_format == "sse":
            return partial(self._answer, job, bodies.events)
        # OpenAI's Python client sends the same body for `with_streaming_response`, and this header.
        if job.request.stream_format or request.headers.get("X-Stainless-Raw-Response") == "stream":
            return partial(self._answer, job, bodies.chunked)
        return partial(self._answer, job, bodies.whole)

    async def _preview(self, request: Request) -> ASGIApp:
        return partial(self._answer, await self._job(request), bodies.preview)

    async def _answer(
        self, job: Job, make: Callable[[Job], bodies.Body], _: Scope, receive: Receive, send: Send
    ) -> None:
        if self._requests >= self._config.max_requests:
            message = (
                f"The server has {self._requests} requests in progress, which is its max_requests. "
                "Try again shortly."
            )
            raise ApiError(429, "rate_limit_exceeded", message, headers={"Retry-After": "1"})
        self._requests += 1
        try:
            await answer.Answer(job, make, self._encoders).deliver(receive, send, self._stopping)
        finally:
            self._requests -= 1

    def _authorise(self, request: Request) -> None:
        if not (key := self._config.api_key):
            return
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if (
            not hmac.compare_digest(given.strip().encode(), key.encode())
            or scheme.lower() != "bearer"
        ):
            message = "The key is wrong or missing. Send it as: Authorization: Bearer KEY"
            raise ApiError(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})

    async def _job(self, request: Request) -> Job:
        self._authorise(request)
        # A browser lets any site post other types to a local port, but asks first about this one.
        if not request.headers.get("Content-Type", "").lower().startswith("application/json"):
            message = "Send JSON, with the header Content-Type: application/json"
            raise ApiError(415, "unsupported_media_type", message)
        asked = SpeechRequest.parse(await self._read_body(request))
        if len(asked.input) > self._config.max_characters:
            problem = f"input has {len(asked.input):,} characters"
            raise ApiError(400, "string_above_max_length", self._too_long(problem), "input")
        return Job(self._worker, asked)

    async def _read_body(self, request: Request) -> bytes:
        most, body = _BYTES_A_CHARACTER * self._config.max_characters + _OTHER_BYTES, bytearray()
        try:
            async with asyncio.timeout(answer.PATIENCE_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > most:
                        message = self._too_long(f"The request has over {most:,} bytes")
                        raise ApiError(413, "request_too_large", message)
        except (TimeoutError, ClientDisconnect) as error:
            message = "The request did not arrive whole. Send it again."
            raise ApiError(408, "request_timeout", message) from error
        return bytes(body)

    def _too_long(self, problem: str) -> str:
        return (
            f"{problem}, and the limit is {self._config.max_characters:,} characters. "
            "Send the text in parts, or raise the server's max_characters."
        )


def _fixed(content: str | bytes, media_type: str) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    return endpoint


async def _refuse(request: Request, error: Any) -> Response:
    return error.response()


async def _no_route(request: Request, error: Any) -> Response:
    message = f"{error.detail}. Speech is at POST /v1/audio/speech, so a base URL ends in /v1."
    code = error.detail.lower().replace(" ", "_")
    return ApiError(error.status_code, code, message, headers=error.headers).response()
