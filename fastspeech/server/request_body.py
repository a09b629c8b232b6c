"""Reading a request's body into memory, within limits on its size and its time."""

import asyncio
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request, empty_send
from starlette.types import Receive, Scope, Send

from fastspeech.server import streaming
from fastspeech.server.errors import RequestError

Model = TypeVar("Model", bound=BaseModel)

JSON = "application/json"
_BYTES_A_CHARACTER = 12  # JSON may write an emoji as two \u escapes
_BYTES_OF_OTHER_FIELDS = 2**16


def json_limit(characters: int) -> int:
    """Return the most bytes of a JSON request whose text has this many characters."""
    return _BYTES_A_CHARACTER * characters + _BYTES_OF_OTHER_FIELDS


async def read_body(request: Request, media_type: str, limit: int, too_large: str) -> bytes:
    """Return a body of this type and of at most `limit` bytes. `too_large` refuses a longer one."""
    # A browser lets any site post a form's types to a local port, but asks first about others.
    if not request.headers.get("Content-Type", "").lower().startswith(media_type):
        message = f"Send the body with the header Content-Type: {media_type}"
        raise RequestError("unsupported_media_type", message)
    body = b""

    async def read(scope: Scope, receive: Receive, _: Send) -> None:
        nonlocal body
        try:
            async with asyncio.timeout(streaming.STALL_SECONDS):
                body = await Request(scope, receive).body()
        except HTTPException as error:
            raise RequestError("request_too_large", too_large) from error
        except (TimeoutError, ClientDisconnect) as error:
            message = "The request did not arrive whole. Send it again."
            raise RequestError("request_timeout", message) from error

    # Around a whole route, this middleware would replace our JSON error with its own plain text.
    await RequestBodyLimitMiddleware(read, limit)(request.scope, request.receive, empty_send)
    return body


def parse_json(model: type[Model], body: bytes) -> Model:
    """Return the fields that a JSON body holds, or raise for its first mistake."""
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            example = 'Send an object in UTF-8, such as {"input": "Hello."}.'
            raise RequestError("invalid_json", f"{first['msg']}. {example}") from error
        name = str(first["loc"][0])
        code = "missing_required_parameter" if first["type"] == "missing" else "invalid_value"
        problem = first["msg"].removeprefix("Input ").lower()  # "input" is also a field
        raise RequestError(code, f"{name}: {problem}.", name) from error
