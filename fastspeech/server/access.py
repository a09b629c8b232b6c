"""Which web pages may call the server, and by which names.

A browser lets any page send requests to a loopback port. With a name of its own that resolves to
127.0.0.1, a page can even read the answers. So both the page and the name are checked.
"""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from fastspeech.config.serving import ServeConfig
from fastspeech.server.answer import NOTICES
from fastspeech.server.protocol import ApiError

# No site can own these. Docker Desktop and Podman give containers the last two for their host.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class Gate:
    """Refuse other sites, and answer the preflights of those that are allowed."""

    def __init__(self, app: ASGIApp, config: ServeConfig, loopback: bool) -> None:
        self._loopback, self._origins, self._proxies = loopback, config.origins, config.hosts
        self._hosts = {*_LOCAL_NAMES, "0.0.0.0", config.host.lower(), *config.hosts}
        self._app = CORSMiddleware(
            app,
            allow_origins=config.origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=(NOTICES, "Retry-After"),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        await (refusal.response() if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> ApiError | None:
        host, origin = headers.get("Host", "").lower(), headers.get("Origin")
        if self._loopback and host and not self._is_ours(_host_name(f"//{host}")):
            message = "This server does not answer to that name. Add the name to allow_hosts."
            return ApiError(403, "host_not_allowed", message)
        if origin is None or {origin, "*"} & set(self._origins):
            return None
        # A reverse proxy may replace Host, but no page can set the browser's Sec-Fetch-Site.
        own_page = origin.partition("://")[2] == host or _host_name(origin) in self._proxies
        if own_page or headers.get("Sec-Fetch-Site") == "same-origin":
            return None
        message = "This server does not answer that web page. Add its origin to allow_origins."
        return ApiError(403, "origin_not_allowed", message)

    def _is_ours(self, name: str) -> bool:
        return name in self._hosts or name.endswith(".localhost") or is_loopback(name)


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
