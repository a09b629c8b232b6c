"""Errors as HTTP responses. Every route's errors have OpenAI's form."""

import logging
from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse

from fastspeech.server.errors import RequestError

log = logging.getLogger(__name__)

_STATUSES = {  # by an error's code; any other code is a 400
    "invalid_api_key": 401,
    "host_not_allowed": 403,
    "origin_not_allowed": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "request_too_large": 413,
    "unsupported_media_type": 415,
    "rate_limit_exceeded": 429,
    "internal_error": 500,
    "synthesis_failed": 500,
    "shutting_down": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_PARAMS = {"text": "input", "speaker": "voice", "pace": "speed"}  # OpenAI's names for our fields


def error_body(error: RequestError) -> dict[str, Any]:
    status, kind = _status(error), "invalid_request_error"
    if status == 429:
        kind = "rate_limit_error"
    elif status >= 500:
        kind = "server_error"
    param = error.field and _PARAMS.get(error.field, error.field)
    return {"error": {"message": str(error), "type": kind, "param": param, "code": error.code}}


def error_response(error: RequestError, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Log an error's code, and return its response."""
    status = _status(error)
    log.info(f"Refused a request: {status} {error.code}.")
    return JSONResponse(error_body(error), status, headers or _HEADERS.get(status))


def _status(error: RequestError) -> int:
    return _STATUSES.get(error.code, 400)
