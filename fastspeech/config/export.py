"""The keys of `export`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.checks import one_of
from fastspeech.config.data import DataConfig
from fastspeech.errors import ConfigError

FORMATS = ("onnx", "mels")


@dataclass(frozen=True)
class ExportConfig:
    ckpt: Path
    out: Path
    format: str = "onnx"
    data: DataConfig = field(default_factory=DataConfig)
    device: str = "auto"

    def __post_init__(self) -> None:
        one_of(FORMATS, "format", self.format)
        named_onnx = self.out.suffix.lower() == ".onnx"
        if self.format == "mels" and named_onnx:
            raise ConfigError(f"format=mels writes a folder. Set out to one, not to {self.out}.")
        if self.format == "onnx" and (self.data.path or self.data.url):
            raise ConfigError("An ONNX file needs no corpus. Leave it out, or add format=mels.")
        if self.format == "onnx" and (not named_onnx or self.out.is_dir()):
            raise ConfigError(
                f"Cannot write ONNX to {self.out}. Name a .onnx file, such as voice.onnx."
            )
