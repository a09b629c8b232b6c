"""The keys of `infer`, and the formats and controls that all synthesis shares."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from fastspeech.common import files
from fastspeech.config.checks import one_of
from fastspeech.config.common import (
    backend_key,
    ckpt_key,
    device_key,
    kernels_key,
    lexicon_key,
    out_key,
    precision_key,
    reference_key,
    vocoder_key,
)
from fastspeech.config.compute import PrecisionConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.errors import ConfigError

STARTER = Path("starter")  # the bundled voice, unless the user has one of that name
_LIMITS = {
    "pace": (0.25, 4.0),
    "pitch": (-12, 12),
    "pitch_range": (0, 4),
    "energy": (-40, 40),
    "temperature": (0, 2),
}
MAX_SEED = 2**32 - 1
_DEFAULT_OUT = Path("speech.wav")
TEXT_FORMATS = ("auto", "plain", "ssml", "markdown", "html")
AUDIO_FORMATS = ("wav", "mp3", "flac", "ogg", "opus", "aac", "pcm")
AUDIOBOOK_FORMATS = ("m4b", "m4a")  # only as whole files, so the server has neither
_FILE_FORMATS = (*AUDIO_FORMATS, *AUDIOBOOK_FORMATS)
_FORMAT_NAMES = ", ".join(AUDIO_FORMATS)


@dataclass(frozen=True)
class SynthesisOptions:
    """The prosody controls that apply to a whole text."""

    pace: float = 1.0
    pitch: float = 0.0  # semitones
    pitch_range: float = 1.0
    energy: float = 0.0  # decibels
    temperature: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _LIMITS.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
                raise ConfigError(f"{name} must be from {minimum} to {maximum}, not {value!r}.")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed <= MAX_SEED:
            raise ConfigError(
                f"seed must be a whole number from 0 to {MAX_SEED}, not {self.seed!r}."
            )

    @property
    def is_default_take(self) -> bool:
        return (self.temperature, self.seed) == (
            SynthesisOptions.temperature,
            SynthesisOptions.seed,
        )


def temperature_key() -> Any:
    text = "How freely the melody and rhythm are sampled, from 0 to 2. With 0 they are the mean."
    minimum, maximum = _LIMITS["temperature"]
    return setting(SynthesisOptions.temperature, text, minimum=minimum, maximum=maximum)


def seed_key() -> Any:
    text = "Take to speak. Another seed gives the same text another melody."
    return setting(SynthesisOptions.seed, text, minimum=0, maximum=MAX_SEED, synonyms=["take"])


def check_text_format(name: str) -> None:
    one_of(TEXT_FORMATS, "text_format", name)


def check_output(path: str | Path) -> None:
    """Raise `ConfigError` unless `path` names a file in a format of audio or of audiobooks."""
    path = files.as_path(path)
    if format_of(path) not in _FILE_FORMATS or path.is_dir():
        others = ", ".join(f".{name}" for name in _FILE_FORMATS[1:])
        raise ConfigError(
            f"Cannot write speech to {path}. Name a .wav file, such as speech.wav, or one of: "
            f"{others}."
        )


def format_of(path: Path) -> str:
    """Return the audio format that a path's suffix names, such as `wav`."""
    return path.suffix[1:].lower()


@dataclass(frozen=True, kw_only=True)
class InferConfig(Settings):
    """Speak a text: audio, with its mel spectrogram, timings, subtitles and a picture.
    Example: python infer.py ckpt=runs/mine text="Hello, world." out=hello.wav
    """

    ckpt: Path = ckpt_key(STARTER, topic="Voice")
    speaker: str | None = setting(
        None,
        "Name of the speaker, or several names with commas to blend them. The default is the "
        "voice's first.",
    )
    reference: Path | None = reference_key()
    vocoder: str = vocoder_key()

    text: str | None = setting(
        None,
        "Text to speak. With neither text nor text_file, a sample sentence is spoken.",
        topic="Text",
    )
    text_file: Path | None = setting(
        None,
        "File to speak, or - for standard input: text, HTML or an EPUB.",
        synonyms=["file", "input"],
    )
    text_format: str = setting(
        "auto",
        "Markup of the text: plain, ssml, markdown or html; auto detects it.",
        choices=TEXT_FORMATS,
        synonyms=["format"],
    )
    lexicon: Path | None = lexicon_key()

    pace: float = setting(
        SynthesisOptions.pace,
        "Speaking rate, from 0.25 to 4. With 2, speech is twice as fast.",
        synonyms=["speed", "rate", "tempo"],
        topic="Prosody",
    )
    pitch: float = setting(
        SynthesisOptions.pitch, "Shift of the pitch in semitones, from -12 to 12."
    )
    pitch_range: float = setting(
        SynthesisOptions.pitch_range,
        "Scale of the pitch's movement, from 0 to 4. With 0 speech is flat, and with 2 twice as "
        "lively.",
    )
    energy: float = setting(
        SynthesisOptions.energy,
        "Change of loudness in decibels, from -40 to 40.",
        synonyms=["volume", "gain"],
    )
    temperature: float = temperature_key()
    seed: int = seed_key()

    out: Path = out_key(
        "Audio file to write, or - for standard output. Its suffix chooses the format: "
        f"{_FORMAT_NAMES}, or m4b or m4a for an audiobook with chapters.",
        _DEFAULT_OUT,
        topic="Output",
    )
    lines: bool = setting(
        False, "Write one audio file for each line of the text, in the folder that out names."
    )
    audio_format: str = setting(
        "auto",
        "Audio format for out=- and lines=true; auto is wav.",
        choices=("auto", *AUDIO_FORMATS),
    )
    sample_rate: int | None = setting(
        None, "Sample rate of the written audio, in Hz. The default is the voice's own."
    )
    side_files: bool = setting(
        True,
        "Also write the mel (.npy), timings (.json), subtitles (.srt, .vtt) and a picture (.png) "
        "beside the audio.",
    )
    overwrite: bool = setting(False, "Replace files even if infer did not write them.")

    device: str = device_key(topic="Hardware and speed")
    precision: PrecisionConfig | Auto = precision_key()
    backend: str = backend_key()
    kernels: str = kernels_key()

    def __post_init__(self) -> None:
        super().__post_init__()
        SynthesisOptions(self.pace, self.pitch, self.pitch_range, self.energy)
        if self.text is not None and self.text_file is not None:
            raise ConfigError("Give text= or text_file=, not both.")
        if self.lines and self.text is None and self.text_file is None:
            raise ConfigError("lines=true needs lines to speak. Give text_file=.")
        if self.lines and self.to_standard_output:
            raise ConfigError("lines=true writes many files, and out=- is one. Name a folder.")
        if self.audio_format not in ("auto", self.format):
            raise ConfigError(
                f"out={self.out} names its own format. End it in .{self.audio_format}, or leave "
                "out audio_format."
            )

    @property
    def to_standard_output(self) -> bool:
        return str(self.out) == "-"

    @property
    def format(self) -> str:
        if not (self.lines or self.to_standard_output):
            return format_of(self.out)
        return "wav" if self.audio_format == "auto" else self.audio_format

    @property
    def folder(self) -> Path:
        """The folder that `lines=true` writes to."""
        folder = Path(self.out.stem) if self.out == _DEFAULT_OUT else self.out
        if format_of(folder) in _FILE_FORMATS or folder.is_file():
            raise ConfigError(f"lines=true writes many files, and {folder} is one. Name a folder.")
        return folder
