"""OpenAI's speech API, with the lists of models and voices that front ends ask for."""

import time
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fastspeech.server.access import require_key
from fastspeech.server.openai import responses
from fastspeech.server.openai.request import MODEL, read_speech_request
from fastspeech.server.scheduler import Scheduler
from fastspeech.server.streaming import SpeechResponse


def routes(scheduler: Scheduler) -> list[Route]:
    """Return the routes under `/v1`. All need the server's key, but for `public_voices`."""
    model = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": MODEL}
    models = {"object": "list", "data": [model], "models": [model]}
    speakers = dict.fromkeys([scheduler.default_speaker, *scheduler.voice.speakers])
    voices = {"voices": [{"id": name, "name": name} for name in speakers]}

    async def fixed(content: object, request: Request) -> Response:
        require_key(request, scheduler.config)
        return JSONResponse(content)

    async def front_end_list(content: object, request: Request) -> Response:
        if scheduler.config.public_voices:
            return JSONResponse(content)
        return await fixed(content, request)

    async def speech(request: Request) -> Response:
        asked = await read_speech_request(request, scheduler)
        # OpenAI's Python client sends the same body for `with_streaming_response`, and this header.
        streams = asked.stream_format or request.headers.get("X-Stainless-Raw-Response") == "stream"
        if asked.stream_format == "sse":
            make_body = responses.event_stream
        else:
            make_body = responses.audio_stream if streams else responses.audio_file
        return SpeechResponse(scheduler, asked.for_scheduler(scheduler), partial(make_body, asked))

    return [
        Route("/v1/audio/speech", speech, methods=["POST"]),
        Route("/v1/models", partial(fixed, models)),
        Route("/v1/models/{name:path}", partial(fixed, model)),
        # These two are not OpenAI's, but Open WebUI asks for them, and sends no key.
        Route("/v1/audio/models", partial(front_end_list, models)),
        Route("/v1/audio/voices", partial(front_end_list, voices)),
    ]
