"""The HTTP application: the routes of every protocol, behind the checks of access."""

from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from fastspeech.server import openai, page
from fastspeech.server.access import AccessMiddleware
from fastspeech.server.errors import RequestError
from fastspeech.server.http_errors import error_response
from fastspeech.server.scheduler import Scheduler

# To add a protocol, write a sub-package that has `routes(scheduler)`, and name it here.
PROTOCOLS = (openai, page)


def create_app(scheduler: Scheduler, loopback: bool = True) -> ASGIApp:
    """Return the application. `loopback` says that only this machine can connect to it."""

    async def health(request: Request) -> Response:
        names = ("max_characters", "max_seconds", "max_requests")
        limits = {name: getattr(scheduler.config, name) for name in names}
        return JSONResponse({"status": "ok", "requests": scheduler.requests, **limits})

    routes = [route for protocol in PROTOCOLS for route in protocol.routes(scheduler)]
    app = Starlette(
        routes=[Route("/health", health), *routes],
        exception_handlers={RequestError: _refuse, HTTPException: _no_route},
    )
    return AccessMiddleware(app, scheduler.config, loopback)


async def _refuse(request: Request, error: Any) -> Response:
    return error_response(error)


async def _no_route(request: Request, error: Any) -> Response:
    message = f"{error.detail}. Speech is at POST /v1/audio/speech, so a base URL ends in /v1."
    code = error.detail.lower().replace(" ", "_")
    return error_response(RequestError(code, message), error.headers)
