"""The keys of `export`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.common import ckpt_key, device_key, out_key, reference_key
from fastspeech.config.data import DataConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.config.synthesis import STARTER
from fastspeech.errors import ConfigError

FORMATS = ("onnx", "mels", "piper")


@dataclass(frozen=True, kw_only=True)
class ExportConfig(Settings):
    """Write a voice for Piper or as ONNX, or its mels for tuning a vocoder.
    Example: python -m fastspeech export ckpt=runs/mine format=piper out=voice.onnx
    Example: python -m fastspeech export reference=me.m4a format=piper out=voice.onnx
    Example: python -m fastspeech export ckpt=runs/mine out=voice.onnx
    Example: python -m fastspeech export ckpt=runs/mine format=mels data.path=corpus out=mels
    The data keys and device are for format=mels. The language is always the voice's.
    """

    ckpt: Path | Auto = ckpt_key(None, topic="Voice")
    reference: Path | None = reference_key()
    out: Path = out_key("File to write, ending in .onnx, or with format=mels a folder.")
    format: str = setting(
        "onnx",
        "Format to write: onnx for a plain graph, piper for Piper and sherpa-onnx, or mels for "
        "the corpus as this voice speaks it, to tune a HiFi-GAN on.",
        choices=FORMATS,
    )
    device: str = device_key()
    data: DataConfig = field(default_factory=DataConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.ckpt or self.reference):
            raise ConfigError("ckpt= is required, unless reference= is given to clone.")
        object.__setattr__(self, "ckpt", self.ckpt or STARTER)
        named_onnx = self.out.suffix.lower() == ".onnx"
        if self.format == "mels" and named_onnx:
            raise ConfigError(f"format=mels writes a folder. Set out to one, not to {self.out}.")
        if self.format == "mels" and self.reference:
            raise ConfigError("format=mels is of the corpus's own speakers. Leave out reference.")
        if self.format != "mels" and (self.data.path or self.data.url):
            raise ConfigError("An ONNX file needs no corpus. Leave it out, or add format=mels.")
        if self.format != "mels" and (not named_onnx or self.out.is_dir()):
            raise ConfigError(
                f"Cannot write ONNX to {self.out}. Name a .onnx file, such as voice.onnx."
            )
