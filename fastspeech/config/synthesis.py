"""The keys of `infer`."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from fastspeech.config.checks import one_of
from fastspeech.config.compute import KERNELS, PrecisionConfig
from fastspeech.errors import ConfigError

STARTER = Path("starter")  # the bundled voice, unless the user has one of that name
_LIMITS = {"pace": (0.25, 4.0), "pitch": (-12, 12), "pitch_range": (0, 4), "energy": (-40, 40)}
_DEFAULT_OUT = Path("speech.wav")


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


def check_output(path: Path) -> None:
    if path.suffix.lower() != ".wav" or path.is_dir():
        raise ConfigError(f"Cannot write speech to {path}. Name a .wav file, such as speech.wav.")


@dataclass(frozen=True)
class InferConfig:
    ckpt: Path = STARTER
    text: str | None = None
    text_file: Path | None = None
    out: Path = _DEFAULT_OUT
    pace: float = 1.0
    speaker: str | None = None
    precision: PrecisionConfig | None = None
    kernels: str = "auto"
    device: str = "auto"
    pitch: float = 0.0
    pitch_range: float = 1.0
    energy: float = 0.0
    lexicon: Path | None = None
    vocoder: str = "griffin_lim"
    lines: bool = False

    def __post_init__(self) -> None:
        one_of(KERNELS, "kernels", self.kernels)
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
