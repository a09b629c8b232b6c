"""The error that a client is told of, in no protocol's form."""

import logging
import traceback

from fastspeech.errors import ConfigError, FastSpeechError, TextError

log = logging.getLogger(__name__)


class RequestError(Exception):
    """A request that was refused, or that failed.

    The message is for the client and may quote its text, so only `code` may be logged. `field`
    names the part of the request that is at fault.
    """

    def __init__(self, code: str, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.code, self.field = code, field


def as_request_error(failure: Exception) -> RequestError:
    """Return what to tell the client of a failure. An unexpected one is logged, and not shown."""
    if isinstance(failure, RequestError):
        return failure
    if isinstance(failure, TextError):
        return RequestError("invalid_value", str(failure), "text")
    if isinstance(failure, ConfigError):
        return RequestError("invalid_value", str(failure))
    if isinstance(failure, FastSpeechError):
        return RequestError("synthesis_failed", str(failure))
    # Its message may quote the client's text.
    log.error(
        f"{type(failure).__name__} at:\n{''.join(traceback.format_tb(failure.__traceback__))}"
    )
    return RequestError("internal_error", "Speaking failed. The server's log has the cause.")
