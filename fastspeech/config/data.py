"""The `data.*` keys, and the commands that need only a corpus."""

from dataclasses import dataclass
from pathlib import Path

from fastspeech.config.checks import one_of

LAYOUTS = ("auto", "ljspeech", "piper", "filelist")


@dataclass(frozen=True)
class DataConfig:
    path: Path | None = None
    layout: str = "auto"
    language: str = "en-us"
    cache_dir: Path | None = None
    trim: bool = True
    level: bool = True

    def __post_init__(self) -> None:
        one_of(LAYOUTS, "data.layout", self.layout)


@dataclass(frozen=True)
class PrepareConfig:
    data: DataConfig


@dataclass(frozen=True)
class AuditConfig:
    data: DataConfig
    out: Path


@dataclass(frozen=True)
class AlignConfig:
    data: DataConfig
    out: Path
