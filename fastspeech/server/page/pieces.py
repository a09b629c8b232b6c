"""A long text's speech, a piece at a time, as lines of JSON.

Each request holds the whole text and the position at which to go on. The text is read up to there
but not synthesised, so markup and context count as they do in one call, and the server keeps
nothing between requests: a pause of any length, or a restart, loses nothing.
"""

import json
from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import Response

from fastspeech.audio.encoding import encode
from fastspeech.audio.features.mel import SILENT_MEL
from fastspeech.config.serving import ServeConfig
from fastspeech.server.access import require_key
from fastspeech.server.errors import RequestError
from fastspeech.server.http_errors import error_body
from fastspeech.server.page.recordings import SpeakerMeasurer
from fastspeech.server.request_body import JSON, json_limit, parse_json, read_body
from fastspeech.server.scheduler import Scheduler, SynthesisRequest, SynthesisTask
from fastspeech.server.streaming import Body, SpeechResponse
from fastspeech.synthesis import Speech

MAX_CHARACTERS = 100_000
PIECE_SECONDS = 20.0  # after which a piece ends with its sentence
_LONGEST_PIECE_SECONDS = 90.0  # a sentence with long breaks is cut here
_LOUDEST_MEL = 1.5

Index = Annotated[int, Field(ge=0, lt=2**31)]
Position = tuple[Index, Index]  # a sentence of the text, and a part of that sentence's speech


class PieceRequest(BaseModel):
    """The fields that the page sends for a piece."""

    model_config = ConfigDict(allow_inf_nan=False)

    input: str
    start: Position = (0, 0)
    voice: str = Field("", max_length=1000)
    measured_speaker: str = ""  # from `SpeakerMeasurer`, in place of `voice`
    text_format: str | None = Field(None, max_length=1000)
    speed: float = 1.0
    pitch: float = 0.0


def max_characters(config: ServeConfig) -> int:
    """Return the length of the longest text that the page takes."""
    return max(MAX_CHARACTERS, config.max_characters)


async def respond(scheduler: Scheduler, measurer: SpeakerMeasurer, request: Request) -> Response:
    """Check a request for a piece, and return the response that streams it."""
    require_key(request, scheduler.config)
    most = max_characters(scheduler.config)
    too_long = f"The text has over {most:,} characters. Speak it in parts."
    asked = parse_json(PieceRequest, await read_body(request, JSON, json_limit(most), too_long))
    if len(asked.input) > most:
        raise RequestError("string_above_max_length", too_long, "text")
    wanted = SynthesisRequest(
        asked.input,
        speaker=asked.voice or None,
        text_format=asked.text_format,
        pace=asked.speed,
        pitch=asked.pitch,
        measured_speaker=measurer.unseal(sealed) if (sealed := asked.measured_speaker) else None,
        in_pieces=True,
    )
    return SpeechResponse(scheduler, wanted, partial(_body, scheduler.config, asked.start))


def _body(config: ServeConfig, start: Position, task: SynthesisTask) -> Body:
    """Return the piece's lines. The first part is made now, while an error can set the status."""
    lines = _piece(config, start, task)
    # The page puts the samples into this file for a download, so that it has our header and tag.
    empty_wav = encode([], "wav", task.sample_rate, synthetic=True)
    opening = _line("start", sample_rate=task.sample_rate, empty_wav=_base64(empty_wav))
    return Body(
        "application/x-ndjson",
        chain([opening + next(lines)], lines),
        lambda error: _line("error", **error_body(error)),
    )


def _piece(config: ServeConfig, start: Position, task: SynthesisTask) -> Iterator[bytes]:
    """Yield a line for each part, and then one with the next piece's start, or None at the end."""
    characters, most_seconds = 0, min(_LONGEST_PIECE_SECONDS, config.max_seconds)
    for sentence, parts in islice(enumerate(task.by_sentence()), start[0], None):
        if task.seconds >= PIECE_SECONDS:
            yield _line("end", next=(sentence, 0))
            return
        for part, speech in islice(enumerate(parts), start[1] if sentence == start[0] else 0, None):
            characters += sum(len(word.text) for word in speech.written)
            too_long = task.seconds + speech.seconds > most_seconds
            if task.seconds and (too_long or characters > config.max_characters):
                yield _line("end", next=(sentence, part))
                return
            task.count(speech)
            yield _line("part", next=(sentence, part + 1), notices=task.notices, **_fields(speech))
    yield _line("end", next=None)


def _fields(speech: Speech) -> dict[str, Any]:
    """Return a part's 16-bit samples, its words as written, and its `[frames, bands]` mel bytes."""
    levels = np.interp(speech.mel.T, (SILENT_MEL, _LOUDEST_MEL), (0, 255)).astype(np.uint8)
    return {
        "audio": _base64(encode([speech.audio], "pcm", speech.sample_rate)),
        "words": [{"text": w.text, "start": w.start, "end": w.end} for w in speech.written],
        "mel": _base64(levels.tobytes()),
        "bands": levels.shape[1],
    }


def _line(kind: str, **fields: Any) -> bytes:
    return f"{json.dumps({'type': kind, **fields})}\n".encode()


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
