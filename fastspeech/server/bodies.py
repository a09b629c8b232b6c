"""The kinds of answer to a speech request. Each is lazy, and blocks while the voice speaks."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fastspeech.audio.encoding import FORMATS, encode, encode_stream
from fastspeech.audio.features.mel import SILENT_MEL
from fastspeech.server.worker import Job

EVENTS = "text/event-stream"
_LOUDEST_MEL = 1.5


@dataclass(frozen=True)
class Body:
    media_type: str
    content: bytes | Iterator[bytes]


def whole(job: Job) -> Body:
    request, blocks = job.request, (part.audio for part in job.parts())
    audio = encode(blocks, request.response_format, job.sample_rate, request.sample_rate)
    return Body(FORMATS[request.response_format].media_type, audio)


def chunked(job: Job) -> Body:
    return Body(FORMATS[job.request.response_format].media_type, _chunks(job))


def events(job: Job) -> Body:
    def each(chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield event({"type": "speech.audio.delta", "audio": _base64(chunk)})
        # Typed clients require a count of tokens. Ours are characters and frames.
        usage = {"input_tokens": len(job.request.input), "output_tokens": job.frames}
        usage["total_tokens"] = sum(usage.values())
        yield event({"type": "speech.audio.done", "usage": usage, "notices": job.notices})

    return Body(EVENTS, each(_chunks(job)))


def event(fields: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(fields)}\n\n".encode()


def preview(job: Job) -> Body:
    """For the page: a WAV file, its words as written, and its mel as `[frames, bands]` bytes."""
    words, levels = [], []

    def blocks() -> Iterator[np.ndarray]:
        for part in job.parts():
            words.extend(part.later_by(job.seconds - part.seconds).written)
            levels.append(np.interp(part.mel.T, (SILENT_MEL, _LOUDEST_MEL), (0, 255)).astype("u1"))
            yield part.audio

    audio = encode(blocks(), "wav", job.sample_rate)
    mel = np.concatenate(levels)
    fields = {
        "audio": _base64(audio),
        "sample_rate": job.sample_rate,
        "seconds": job.seconds,
        "words": [{"text": word.text, "start": word.start, "end": word.end} for word in words],
        "mel": _base64(mel.tobytes()),
        "bands": mel.shape[1],
        "notices": job.notices,
    }
    return Body("application/json", json.dumps(fields).encode())


def _chunks(job: Job) -> Iterator[bytes]:
    """The first is made now, while a mistake can still change the answer's status."""
    request, blocks = job.request, (part.audio for part in job.parts())
    started = chain([next(blocks)], blocks)
    chunks = encode_stream(started, request.response_format, job.sample_rate, request.sample_rate)
    return filter(None, chain([next(chunks)], chunks))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
