"""The keys of `export`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ExportConfig:
    ckpt: Path
    out: Path
