"""Measuring the speaker of a client's recording. The server keeps neither of them.

The client holds the speaker, and sends it with each request. It is signed, since numbers of the
client's own choosing could make the model stretch one sentence over an hour.
"""

import hmac
import logging
import secrets
from base64 import b64decode, b64encode
from collections import Counter
from functools import partial

import safetensors.numpy
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from fastspeech.audio.decoding import MemoryFile
from fastspeech.common.notices import collecting, counting
from fastspeech.errors import AudioError, VoiceError
from fastspeech.model.interface import Speaker, from_named, to_named
from fastspeech.server.access import require_key
from fastspeech.server.errors import RequestError
from fastspeech.server.request_body import read_body
from fastspeech.server.scheduler import Scheduler

log = logging.getLogger(__name__)

MAX_BYTES = 20_000_000  # a minute of 24-bit stereo at 48 kHz fits
MAX_SECONDS = 60  # all that a clone uses
MAX_AT_ONCE = 2  # each is held whole, and takes a longer turn than a sentence


class SpeakerMeasurer:
    """The route that turns a recording into a signed speaker, and the reader of such speakers."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._secret = scheduler, secrets.token_bytes(32)
        self._in_progress = 0  # only the event loop touches it

    async def respond(self, request: Request) -> Response:
        """Measure the recording that is the request's whole body."""
        scheduler = self._scheduler
        require_key(request, scheduler.config)
        if not scheduler.voice.can_clone:
            message = (
                "This voice cannot speak like a recording. Serve the starter voice, which can."
            )
            raise RequestError("cannot_clone", message)
        if self._in_progress >= MAX_AT_ONCE:
            message = "The server is busy with other recordings. Try again shortly."
            raise RequestError("rate_limit_exceeded", message)
        self._in_progress += 1
        try:
            with scheduler.place():
                # Not a multipart form, whose parser would spool a large file to disk.
                too_large = f"The recording has over {MAX_BYTES / 1e6:g} MB. Trim or compress it."
                content = await read_body(request, "application/octet-stream", MAX_BYTES, too_large)
                in_turn = partial(scheduler.on_voice_thread, partial(self._measure, content))
                speaker, notices = await scheduler.on_request_thread(in_turn)
        finally:
            self._in_progress -= 1
        log.info(f"Measured the speaker of a recording of {len(content):,} bytes.")
        fields = {"measured_speaker": self._seal(speaker), "notices": notices}
        return JSONResponse(fields, headers={"Cache-Control": "no-store"})

    def unseal(self, sealed: str) -> Speaker:
        """Return the speaker that `respond` gave out, or raise if it is not this server's own."""
        signature, _, content = sealed.partition(".")
        if not hmac.compare_digest(signature.encode(), self._sign(content).encode()):
            message = "The server has restarted and no longer knows that recording. Add it again."
            raise RequestError("unknown_recording", message, "measured_speaker")
        return from_named(Speaker, safetensors.numpy.load(b64decode(content)))

    def _measure(self, content: bytes) -> tuple[Speaker, list[str]]:
        recording = MemoryFile("The recording", content, MAX_SECONDS)
        try:
            with collecting([]) as notices, counting(Counter()):
                return self._scheduler.voice.measure_speaker(recording), notices
        except AudioError as error:
            raise RequestError("invalid_recording", f"{error.detail}.") from error
        except VoiceError as error:
            raise RequestError("invalid_recording", str(error)) from error

    def _seal(self, speaker: Speaker) -> str:
        arrays = {name: array.copy() for name, array in to_named(speaker).items()}  # contiguous
        content = b64encode(safetensors.numpy.save(arrays)).decode()
        return f"{self._sign(content)}.{content}"

    def _sign(self, content: str) -> str:
        return hmac.new(self._secret, content.encode(), "sha256").hexdigest()
