"""The three responses to a speech request. Each function blocks while the voice speaks."""

import json
from base64 import b64encode
from collections.abc import Iterator
from itertools import chain
from typing import Any

from fastspeech.audio.encoding import FORMATS, encode, encode_stream
from fastspeech.server.http_errors import error_body
from fastspeech.server.openai.request import SpeechRequest
from fastspeech.server.scheduler import SynthesisTask
from fastspeech.server.streaming import Body


def audio_file(asked: SpeechRequest, task: SynthesisTask) -> Body:
    """Return the speech as one whole file, whose header has its length."""
    blocks = (speech.audio for speech in task.sentences())
    audio = encode(
        blocks, asked.response_format, task.sample_rate, asked.sample_rate, synthetic=True
    )
    return Body(FORMATS[asked.response_format].media_type, audio)


def audio_stream(asked: SpeechRequest, task: SynthesisTask) -> Body:
    return Body(FORMATS[asked.response_format].media_type, _encoded_chunks(asked, task))


def event_stream(asked: SpeechRequest, task: SynthesisTask) -> Body:
    """Return the speech as server-sent events: its audio in Base64, then its counts or an error."""
    chunks = _encoded_chunks(asked, task)

    def events() -> Iterator[bytes]:
        for chunk in chunks:
            yield _event("speech.audio.delta", audio=b64encode(chunk).decode())
        # Typed clients require a count of tokens. Ours are characters and frames.
        usage = {"input_tokens": len(asked.input), "output_tokens": task.frames}
        usage["total_tokens"] = sum(usage.values())
        yield _event("speech.audio.done", usage=usage, notices=task.notices)

    return Body("text/event-stream", events(), lambda error: _event("error", **error_body(error)))


def _event(kind: str, **fields: Any) -> bytes:
    return f"data: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _encoded_chunks(asked: SpeechRequest, task: SynthesisTask) -> Iterator[bytes]:
    """Return the audio's chunks. The first is made now, while an error can still set the status."""
    blocks = (speech.audio for speech in task.sentences())
    started = chain([next(blocks)], blocks)
    chunks = encode_stream(
        started, asked.response_format, task.sample_rate, asked.sample_rate, synthetic=True
    )
    return filter(None, chain([next(chunks)], chunks))
