"""Reading and checking the JSON of a speech request: OpenAI's fields, and our own beside them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from starlette.requests import Request

from fastspeech.config.synthesis import AUDIO_FORMATS
from fastspeech.server.access import require_key
from fastspeech.server.request_body import JSON, json_limit, parse_json, read_body
from fastspeech.server.scheduler import Scheduler, SynthesisRequest

MODEL = "fastspeech"
_OPENAI_VOICES = {
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}
_LONGEST_NAME = 1000


class SpeechRequest(BaseModel):
    """The fields of a speech request. None is a path, so that a request cannot name a file."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    input: str
    model: str = Field(MODEL, max_length=_LONGEST_NAME)
    voice: str = Field("", max_length=_LONGEST_NAME)
    instructions: str = ""
    response_format: Literal[AUDIO_FORMATS] = "mp3"  # type: ignore[valid-type]
    speed: float = Field(1.0, ge=0.25, le=4.0)
    stream_format: Literal["audio", "sse"] | None = None
    # Ours. OpenAI's audio is always at 24 kHz, and its pcm has no header to say otherwise.
    sample_rate: int = Field(24_000, ge=8000, le=48_000)
    pitch: float = 0.0
    pitch_range: float = 1.0
    energy: float = 0.0
    temperature: float | None = None
    seed: int | None = None
    text_format: str | None = Field(None, max_length=_LONGEST_NAME)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None}

    @field_validator("voice", mode="before")
    @classmethod
    def _custom_voice(cls, voice: Any) -> Any:
        return voice.get("id") if isinstance(voice, dict) else voice

    def for_scheduler(self, scheduler: Scheduler) -> SynthesisRequest:
        """Return the scheduler's form of the request. OpenAI's voices are the default speaker."""
        speaker, notices = self.voice, self._ignored()
        if speaker.lower() in _OPENAI_VOICES and speaker not in scheduler.voice.speakers:
            speaker = scheduler.default_speaker
            notices["another speaker"] = (
                f"There is no speaker {self.voice!r}; speaking as {speaker!r}."
            )
        return SynthesisRequest(
            self.input,
            speaker=speaker or None,
            text_format=self.text_format,
            pace=self.speed,
            pitch=self.pitch,
            pitch_range=self.pitch_range,
            energy=self.energy,
            temperature=self.temperature,
            seed=self.seed,
            notices=notices,
        )

    def _ignored(self) -> dict[str, str]:
        """Return a notice, by its kind, for each thing that was asked for and has no effect."""
        notices = {}
        if self.model != MODEL:
            notices["another model"] = (
                f"This server has one model, {MODEL}, and uses it for every name."
            )
        if self.instructions:
            notices["instructions"] = "instructions is ignored. Use speed, pitch, energy or SSML."
        if self.model_extra:
            names = ", ".join(self.model_extra)[:100]
            notices["unknown fields"] = f"Ignoring unknown fields: {names!r}."
        return notices


async def read_speech_request(request: Request, scheduler: Scheduler) -> SpeechRequest:
    """Check an HTTP request's key, type and size, and return the speech request in its body."""
    require_key(request, scheduler.config)
    limit = json_limit(scheduler.config.max_characters)
    too_large = scheduler.too_long(f"The request has over {limit:,} bytes")
    return parse_json(SpeechRequest, await read_body(request, JSON, limit, too_large))
