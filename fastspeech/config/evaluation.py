"""The keys of `evaluate`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.common import ckpt_key, device_key, out_key, vocoder_key
from fastspeech.config.data import DataConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.errors import ConfigError


@dataclass(frozen=True, kw_only=True)
class EvaluateConfig(Settings):
    """Score a voice: scores.json and report.html.
    Example: python -m fastspeech evaluate ckpt=runs/mine out=scores
    Example: python -m fastspeech evaluate ckpt=runs/mine data.path=my_recordings out=scores
    With neither data.path nor text_file, it scores 50 everyday English sentences.
    The language is always the voice's. The recogniser needs the asr extra.
    """

    ckpt: Path = ckpt_key()
    out: Path = out_key("the folder to write to, outside the corpus")
    data: DataConfig = field(default_factory=DataConfig)
    text_file: Path | None = setting(None, "one sentence a line, or - for standard input")
    clips: int | Auto = setting(
        None,
        "the most clips or lines to score; auto is the held-out clips, or every line",
        auto=True,
        least=1,
    )
    speaker: str | None = setting(
        None, "one of the voice's speakers; by default each clip's own, or the first"
    )
    recogniser: str = setting(
        "auto",
        "a Whisper or CTC model's name on Hugging Face, or its folder; or none",
        synonyms=["asr"],
    )
    vocoder: str = vocoder_key()
    device: str = device_key()
    mos: bool | Auto = setting(
        None, "predict an opinion score; auto does if the mos extra is installed", auto=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_recordings and self.text_file:
            raise ConfigError("Give data.path= or text_file=, not both.")
        for key in ("recogniser", "vocoder"):
            if not getattr(self, key):
                raise ConfigError(f"{key}= is empty. Give a name or a path, or leave the key out.")

    @property
    def has_recordings(self) -> bool:
        return bool(self.data.path or self.data.url)
