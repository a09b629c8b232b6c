"""The keys of `evaluate`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.checks import at_least
from fastspeech.config.data import DataConfig
from fastspeech.errors import ConfigError


@dataclass(frozen=True)
class EvaluateConfig:
    ckpt: Path
    out: Path
    data: DataConfig = field(default_factory=DataConfig)
    text_file: Path | None = None
    clips: int | None = None
    speaker: str | None = None
    recogniser: str = "auto"
    vocoder: str = "griffin_lim"
    device: str = "auto"

    def __post_init__(self) -> None:
        at_least(1, "", self, "clips")
        if self.has_recordings and self.text_file:
            raise ConfigError("Give data.path= or text_file=, not both.")
        for key in ("recogniser", "vocoder"):
            if not getattr(self, key):
                raise ConfigError(f"{key}= is empty. Give a name or a path, or leave the key out.")

    @property
    def has_recordings(self) -> bool:
        return bool(self.data.path or self.data.url)
