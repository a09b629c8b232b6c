"""The keys of `infer`."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from fastspeech.common import files
from fastspeech.config.common import (
    ckpt_key,
    device_key,
    kernels_key,
    out_key,
    precision_key,
    vocoder_key,
)
from fastspeech.config.compute import PrecisionConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.errors import ConfigError

STARTER = Path("starter")  # the bundled voice, unless the user has one of that name
_LIMITS = {"pace": (0.25, 4.0), "pitch": (-12, 12), "pitch_range": (0, 4), "energy": (-40, 40)}
_DEFAULT_OUT = Path("speech.wav")
TEXT_FORMATS = ("auto", "plain", "ssml", "markdown")
AUDIO_FORMATS = ("wav", "mp3", "flac", "ogg", "opus", "aac", "pcm")


@dataclass(frozen=True)
class SynthesisOptions:
    """The controls of a whole text."""

    pace: float = 1.0
    pitch: float = 0.0  # semitones
    pitch_range: float = 1.0
    energy: float = 0.0  # decibels

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not least <= float(value) <= most:
                raise ConfigError(f"{name} must be from {least} to {most}, not {value!r}.")


def check_text_format(name: str) -> None:
    if name not in TEXT_FORMATS:
        choices = ", ".join(TEXT_FORMATS)
        raise ConfigError(f"text_format={name} is not known. Choose from: {choices}.")


def check_output(path: str | Path) -> None:
    path = files.as_path(path)
    if format_of(path) not in AUDIO_FORMATS or path.is_dir():
        others = ", ".join(f".{name}" for name in AUDIO_FORMATS[1:])
        raise ConfigError(
            f"Cannot write speech to {path}. Name a .wav file, such as speech.wav, or one of: "
            f"{others}."
        )


def format_of(path: Path) -> str:
    return path.suffix[1:].lower()


@dataclass(frozen=True, kw_only=True)
class InferConfig(Settings):
    """Speak a text: audio, with its mel spectrogram, timings, subtitles and a picture.
    Example: python infer.py ckpt=runs/mine text="Hello, world." out=hello.wav
    """

    ckpt: Path = ckpt_key(STARTER, "; starter is the bundled voice")
    text: str | None = setting(
        None, "what to say; with neither this nor text_file, a sample sentence is spoken"
    )
    text_file: Path | None = setting(
        None, "a text file, or - for standard input", synonyms=["file", "input"]
    )
    out: Path = out_key(
        "a .wav, .mp3, .flac, .ogg or .opus file, or - for standard output", _DEFAULT_OUT
    )
    pace: float = setting(
        SynthesisOptions.pace, "2 is twice as fast", synonyms=["speed", "rate", "tempo"]
    )
    speaker: str | None = setting(
        None, "one of the voice's speakers, or several with commas to blend them"
    )
    precision: PrecisionConfig | Auto = precision_key()
    kernels: str = kernels_key()
    device: str = device_key()
    pitch: float = setting(SynthesisOptions.pitch, "semitones up or down")
    pitch_range: float = setting(SynthesisOptions.pitch_range, "0 is flat, 2 is twice as lively")
    energy: float = setting(
        SynthesisOptions.energy, "decibels up or down", synonyms=["volume", "gain"]
    )
    lexicon: Path | None = setting(None, "a file of lines such as: nginx = engine x")
    vocoder: str = vocoder_key()
    lines: bool = setting(False, "true: one output for each line of the text, in the folder out")
    text_format: str = setting(
        "auto", "plain, ssml or markdown", choices=TEXT_FORMATS, synonyms=["format"]
    )
    sample_rate: int | None = setting(None, "of the audio written; the voice's own by default")
    side_files: bool = setting(True, "false: no .npy, .json, .srt, .vtt or .png beside the audio")
    audio_format: str = setting(
        "auto", "for out=- and lines=true, in place of wav", choices=("auto", *AUDIO_FORMATS)
    )
    overwrite: bool = setting(False, "true: also replace files that infer did not write")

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
        """Where `lines=true` writes."""
        folder = Path(self.out.stem) if self.out == _DEFAULT_OUT else self.out
        if format_of(folder) in AUDIO_FORMATS or folder.is_file():
            raise ConfigError(f"lines=true writes many files, and {folder} is one. Name a folder.")
        return folder
