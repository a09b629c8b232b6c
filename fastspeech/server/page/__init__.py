"""The web page on which a user types a text, hears it and follows its words."""

import json
from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fastspeech.audio.encoding import encode
from fastspeech.audio.features.mel import SILENT_MEL
from fastspeech.config.synthesis import AUDIO_FORMATS
from fastspeech.pages import fill_template
from fastspeech.server.openai.request import read_speech_request
from fastspeech.server.scheduler import Scheduler, SynthesisTask
from fastspeech.server.streaming import Body, SpeechResponse

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; media-src blob:; form-action 'none'",
    "Cache-Control": "no-cache",
}
_LOUDEST_MEL = 1.5


def routes(scheduler: Scheduler) -> list[Route]:
    """Return the routes of the page, its script and its previews. Only a preview needs the key."""
    html = fill_template(
        _HERE / "studio.html",
        needs_key=bool(scheduler.config.api_key),
        max_characters=scheduler.config.max_characters,
        language=scheduler.voice.language,
        formats=[name for name in AUDIO_FORMATS if name != "pcm"],  # no player opens bare samples
    )
    script = (_HERE / "studio.js").read_bytes()

    async def preview(request: Request) -> Response:
        asked = await read_speech_request(request, scheduler)
        return SpeechResponse(scheduler, asked.for_scheduler(scheduler), _preview_body)

    return [
        Route("/", partial(_static, html, "text/html")),
        Route("/studio.js", partial(_static, script, "text/javascript")),
        Route("/preview", preview, methods=["POST"]),
    ]


async def _static(content: str | bytes, media_type: str, request: Request) -> Response:
    return Response(content, headers=_HEADERS, media_type=media_type)


def _preview_body(task: SynthesisTask) -> Body:
    """Return JSON with a WAV file, its words as written, and its mel as `[frames, bands]` bytes."""
    words, levels = [], []

    def blocks() -> Iterator[np.ndarray]:
        for part in task.sentences():
            words.extend(part.later_by(task.seconds - part.seconds).written)
            levels.append(np.interp(part.mel.T, (SILENT_MEL, _LOUDEST_MEL), (0, 255)).astype("u1"))
            yield part.audio

    audio = encode(blocks(), "wav", task.sample_rate, synthetic=True)
    mel = np.concatenate(levels)
    fields = {
        "audio": b64encode(audio).decode(),
        "sample_rate": task.sample_rate,
        "seconds": task.seconds,
        "words": [{"text": word.text, "start": word.start, "end": word.end} for word in words],
        "mel": b64encode(mel.tobytes()).decode(),
        "bands": mel.shape[1],
        "notices": task.notices,
    }
    return Body("application/json", json.dumps(fields).encode())
