"""The keys of `train`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.checks import at_least, below, one_of
from fastspeech.config.compute import KERNELS, ModelConfig, PrecisionConfig
from fastspeech.config.data import DataConfig
from fastspeech.errors import ConfigError


@dataclass(frozen=True)
class ScheduleConfig:
    """The `train.*` keys."""

    max_steps: int | None = None
    max_minutes: float | None = None
    batch_frames: int | None = None
    learning_rate: float | None = None
    weight_decay: float = 0.1
    clip_norm: float = 1.0
    checkpoint_every: int | None = None
    log_every: int | None = None
    compile: bool | None = None
    cuda_graph: bool = True
    profile: bool = False
    accumulate: int | None = None
    optimizer: str = "auto"
    shuffle_words: float | None = None
    detail_weight: float | None = None
    averaging: float | None = None
    wer_sentences: Path | None = None

    def __post_init__(self) -> None:
        at_least(1, "train.", self, "max_steps", "batch_frames", "accumulate")
        at_least(1, "train.", self, "checkpoint_every", "log_every")
        at_least(0, "train.", self, "max_minutes", "weight_decay", "detail_weight")
        at_least(1e-9, "train.", self, "learning_rate", "clip_norm")
        one_of(("auto", "adamw", "muon"), "train.optimizer", self.optimizer)
        for name in ("shuffle_words", "averaging"):
            if not 0 <= (share := getattr(self, name) or 0) <= 1:
                raise ConfigError(f"train.{name} must be from 0 to 1, not {share}.")


@dataclass(frozen=True)
class TrainConfig:
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig | None = None
    precision: PrecisionConfig | None = None
    train: ScheduleConfig = field(default_factory=ScheduleConfig)
    kernels: str = "auto"
    device: str = "auto"
    seed: int = 1234
    run_dir: Path | None = None
    init_from: Path | None = None

    def __post_init__(self) -> None:
        one_of(KERNELS, "kernels", self.kernels)
        below(2**63, "seed", self.seed)
