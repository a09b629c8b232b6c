"""The web page on which a user types a text, hears it and follows its words."""

from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fastspeech.pages import fill_template
from fastspeech.server.page import pieces, recordings
from fastspeech.server.scheduler import Scheduler

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'",
    "Cache-Control": "no-cache",
}


def routes(scheduler: Scheduler) -> list[Route]:
    """Return the routes of the page and its scripts, and the two behind it that need the key."""
    html = fill_template(
        _HERE / "studio.html",
        needs_key=bool(scheduler.config.api_key),
        max_characters=pieces.max_characters(scheduler.config),
        text_format=scheduler.config.text_format,
        language=scheduler.voice.language,
        sample_rate=scheduler.voice.sample_rate,
        can_clone=scheduler.voice.can_clone,
        max_recording_bytes=recordings.MAX_BYTES,
        max_recording_seconds=recordings.MAX_SECONDS,
    )
    scripts = [
        Route(f"/{path.name}", partial(_static, path.read_bytes(), "text/javascript"))
        for path in _HERE.glob("*.js")
    ]
    measurer = recordings.SpeakerMeasurer(scheduler)
    return [
        Route("/", partial(_static, html, "text/html")),
        *scripts,
        Route("/preview", partial(pieces.respond, scheduler, measurer), methods=["POST"]),
        Route("/recording", measurer.respond, methods=["POST"]),
    ]


async def _static(content: str | bytes, media_type: str, request: Request) -> Response:
    return Response(content, headers=_HEADERS, media_type=media_type)
