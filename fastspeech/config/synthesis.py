"""The keys of `infer`."""

from dataclasses import dataclass
from pathlib import Path

from fastspeech.config.checks import one_of
from fastspeech.config.compute import KERNELS, PrecisionConfig
from fastspeech.errors import ConfigError


@dataclass(frozen=True)
class InferConfig:
    ckpt: Path
    text: str | None = None
    text_file: Path | None = None
    out: Path = Path("speech.wav")
    pace: float = 1.0
    speaker: str | None = None
    precision: PrecisionConfig | None = None
    kernels: str = "auto"
    device: str = "auto"

    def __post_init__(self) -> None:
        one_of(KERNELS, "kernels", self.kernels)
        if self.text is not None and self.text_file is not None:
            raise ConfigError("Give text= or text_file=, not both.")
