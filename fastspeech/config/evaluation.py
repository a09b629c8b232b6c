"""The keys of `evaluate`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.common import ckpt_key, device_key, out_key, vocoder_key
from fastspeech.config.data import DataConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.errors import ConfigError


@dataclass(frozen=True, kw_only=True)
class EvaluateConfig(Settings):
    """Score a voice, and write scores.json and report.html.
    Example: python -m fastspeech evaluate ckpt=runs/mine out=scores
    Example: python -m fastspeech evaluate ckpt=runs/mine data.path=my_recordings out=scores
    With neither data.path nor text_file, it scores 50 everyday English sentences.
    The language is always the voice's. The recogniser needs the asr extra.
    """

    ckpt: Path = ckpt_key(topic="Voice")
    speaker: str | None = setting(
        None, "Speaker to score. The default is each clip's own speaker, or the voice's first."
    )
    vocoder: str = vocoder_key()
    device: str = device_key()

    out: Path = out_key(
        "Folder for the scores and the report, outside the corpus.", topic="Scoring"
    )
    text_file: Path | None = setting(
        None, "File of sentences to score, one a line, or - for standard input."
    )
    clips: int | Auto = setting(
        None,
        "Most clips or lines to score; auto is the held-out clips, or every line.",
        auto=True,
        minimum=1,
    )
    recogniser: str = setting(
        "auto",
        "Whisper or CTC model that counts word errors: its name on Hugging Face, its folder, or "
        "none.",
        synonyms=["asr"],
    )
    mos: bool | Auto = setting(
        None, "Predict a mean opinion score; auto does so if the mos extra is installed.", auto=True
    )
    similarity: bool | Auto = setting(
        None,
        "Measure likeness to the speaker of the recordings in data.path; auto does so if the "
        "similarity extra is installed.",
        auto=True,
    )
    data: DataConfig = field(default_factory=DataConfig)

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
