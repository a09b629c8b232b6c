"""The `data.*` keys, and the commands that need only a corpus."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from fastspeech.config.checks import one_of
from fastspeech.errors import ConfigError

LAYOUTS = (
    "auto",
    "ljspeech",
    "piper",
    "filelist",
    "vits",
    "nemo",
    "audiofolder",
    "common_voice",
    "vctk",
    "side_by_side",
)


@dataclass(frozen=True)
class DataConfig:
    path: Path | None = None
    layout: str = "auto"
    language: str = "en-us"
    cache_dir: Path | None = None
    trim: bool = True
    level: bool = True
    alignments: Path | None = None
    url: str | None = None
    sha256: str | None = None

    def __post_init__(self) -> None:
        one_of(LAYOUTS, "data.layout", self.layout)
        if self.url and not re.fullmatch(r"https?://[\w.:-]+(/[!-~]*)?", self.url, re.ASCII):
            raise ConfigError(f"data.url must be an http or https address, not {self.url!r}.")
        if self.url and not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256 or ""):
            raise ConfigError("data.url needs data.sha256: the archive's checksum, in 64 digits.")

    def spoken_in(self, language: str) -> "DataConfig":
        """For a command that takes its language from a voice."""
        if self.language not in (DataConfig.language, language):
            raise ConfigError(f"This voice speaks {language}. Leave out data.language.")
        return replace(self, language=language)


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
