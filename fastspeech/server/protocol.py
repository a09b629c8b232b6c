"""OpenAI's speech request and its errors, with our own fields beside its."""

import logging
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from starlette.responses import JSONResponse

log = logging.getLogger(__name__)

MODEL = "fastspeech"
OPENAI_VOICES = {
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}
_LONGEST_NAME = 1000


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self._param, self._headers = status, code, param, headers

    @property
    def body(self) -> dict[str, Any]:
        kind = "rate_limit_error" if self.status == 429 else "invalid_request_error"
        kind = "server_error" if self.status >= 500 else kind
        error = {"message": str(self), "type": kind, "param": self._param, "code": self.code}
        return {"error": error}

    def response(self) -> JSONResponse:
        # The message may quote the client's text, which is not for the log.
        log.info(f"Refused a request: {self.status} {self.code}.")
        return JSONResponse(self.body, self.status, self._headers)


class SpeechRequest(BaseModel):
    """No field is a path, and no other field is used: a request cannot name a file."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    input: str
    model: str = Field(MODEL, max_length=_LONGEST_NAME)
    voice: str = Field("", max_length=_LONGEST_NAME)
    instructions: str = ""
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm", "ogg"] = "mp3"
    speed: float = Field(1.0, ge=0.25, le=4.0)
    stream_format: Literal["audio", "sse"] | None = None
    # Ours. OpenAI's audio is always at 24 kHz, and its pcm has no header to say otherwise.
    sample_rate: int = Field(24_000, ge=8000, le=48_000)
    pitch: float = 0.0
    pitch_range: float = 1.0
    energy: float = 0.0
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

    @classmethod
    def parse(cls, body: bytes) -> "SpeechRequest":
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                example = 'Send an object in UTF-8, such as {"input": "Hello."}.'
                raise ApiError(400, "invalid_json", f"{first['msg']}. {example}") from error
            name = str(first["loc"][0])
            code = "missing_required_parameter" if first["type"] == "missing" else "invalid_value"
            problem = first["msg"].removeprefix("Input ").lower()  # "input" is also a field
            raise ApiError(400, code, f"{name}: {problem}.", name) from error

    def ignored(self) -> dict[str, str]:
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
