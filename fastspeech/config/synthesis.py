"""The keys of `infer`."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from fastspeech import files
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


@dataclass(frozen=True)
class Delivery:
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
    if path.suffix.lower() != ".wav" or path.is_dir():
        raise ConfigError(f"Cannot write speech to {path}. Name a .wav file, such as speech.wav.")


@dataclass(frozen=True)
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
    out: Path = out_key(".npy, .json, .srt, .vtt and .png are written beside it", _DEFAULT_OUT)
    pace: float = setting(Delivery.pace, "2 is twice as fast", synonyms=["speed", "rate", "tempo"])
    speaker: str | None = setting(
        None, "one of the voice's speakers, or several with commas to blend them"
    )
    precision: PrecisionConfig | Auto = precision_key()
    kernels: str = kernels_key()
    device: str = device_key()
    pitch: float = setting(Delivery.pitch, "semitones up or down")
    pitch_range: float = setting(Delivery.pitch_range, "0 is flat, 2 is twice as lively")
    energy: float = setting(Delivery.energy, "decibels up or down", synonyms=["volume", "gain"])
    lexicon: Path | None = setting(None, "a file of lines such as: nginx = engine x")
    vocoder: str = vocoder_key()
    lines: bool = setting(False, "true: one output for each line of the text, in the folder out")
    text_format: str = setting(
        "auto", "plain, ssml or markdown", choices=TEXT_FORMATS, synonyms=["format"]
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        Delivery(self.pace, self.pitch, self.pitch_range, self.energy)
        if self.text is not None and self.text_file is not None:
            raise ConfigError("Give text= or text_file=, not both.")
        if self.lines and self.text is None and self.text_file is None:
            raise ConfigError("lines=true needs lines to speak. Give text_file=.")

    @property
    def folder(self) -> Path:
        """Where `lines=true` writes."""
        folder = Path(self.out.stem) if self.out == _DEFAULT_OUT else self.out
        if folder.suffix.lower() == ".wav" or folder.is_file():
            raise ConfigError(f"lines=true writes many files, and {folder} is one. Name a folder.")
        return folder
