"""Checking who may call the server: which web pages, by which names, and with which key.

A browser lets any page send requests to a loopback port. With a name of its own that resolves to
127.0.0.1, a page can even read the responses. So both the page and the name are checked.
"""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from fastspeech.config.serving import ServeConfig
from fastspeech.server.errors import RequestError
from fastspeech.server.http_errors import error_response
from fastspeech.server.streaming import NOTICES_HEADER

# No site can own these. Docker Desktop and Podman give containers the last two for their host.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


def is_loopback(address: str) -> bool:
    """Return whether this is an IP address that only this machine can reach."""
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def require_key(request: Request, config: ServeConfig) -> None:
    """Raise `RequestError` if the server has a key, and the request does not bear it."""
    if not config.api_key:
        return
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode(), config.api_key.encode())
    if not matches or scheme.lower() != "bearer":
        message = "The key is wrong or missing. Send it as: Authorization: Bearer KEY"
        raise RequestError("invalid_api_key", message)


class AccessMiddleware:
    """The middleware that refuses other sites, and answers the CORS preflights of allowed ones."""

    def __init__(self, app: ASGIApp, config: ServeConfig, loopback: bool) -> None:
        self._loopback, self._origins, self._proxies = loopback, config.origins, config.hosts
        self._hosts = {*_LOCAL_NAMES, "0.0.0.0", config.host.lower(), *config.hosts}
        self._app = CORSMiddleware(
            app,
            allow_origins=config.origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=(NOTICES_HEADER, "Retry-After"),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        await (error_response(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> RequestError | None:
        host, origin = headers.get("Host", "").lower(), headers.get("Origin")
        if self._loopback and host and not self._is_ours(_host_name(f"//{host}")):
            message = "This server does not answer to that name. Add the name to allow_hosts."
            return RequestError("host_not_allowed", message)
        if origin is None or {origin, "*"} & set(self._origins):
            return None
        # A reverse proxy may replace Host, but no page can set the browser's Sec-Fetch-Site.
        own_page = origin.partition("://")[2] == host or _host_name(origin) in self._proxies
        if own_page or headers.get("Sec-Fetch-Site") == "same-origin":
            return None
        message = "This server does not answer that web page. Add its origin to allow_origins."
        return RequestError("origin_not_allowed", message)

    def _is_ours(self, name: str) -> bool:
        return name in self._hosts or name.endswith(".localhost") or is_loopback(name)


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
