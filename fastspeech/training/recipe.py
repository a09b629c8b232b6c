"""What each `auto` setting becomes, from the corpus, the model and the device."""

import logging
import math
from dataclasses import dataclass
from typing import TypeVar

import torch

from fastspeech import modes
from fastspeech.config import ModelConfig, PrecisionConfig, TrainConfig, preset
from fastspeech.corpus import PreparedCorpus
from fastspeech.errors import TrainingError

log = logging.getLogger(__name__)

Value = TypeVar("Value")

_BASE_FROM_HOURS = 2.0
_SMALL_UP_TO_WIDTH = 256
_AVERAGED_SHARE = 0.15  # of the steps
_SHUFFLED_SHARE, _SHUFFLED_UP_TO = 0.9, 3600  # of the clips, in a corpus of fewer seconds


@dataclass(frozen=True)
class Recipe:
    """The settings that decide a run's result, with none left `auto`."""

    model: ModelConfig
    precision: PrecisionConfig
    max_steps: int
    batch_frames: int
    learning_rate: float
    weight_decay: float
    clip_norm: float
    checkpoint_every: int
    log_every: int
    seed: int
    accumulate: int = 1
    processes: int = 1
    optimizer: str = "adamw"
    shuffle_words: float = 0.0
    detail_weight: float = 0.0
    averaging: float = 0.0

    @property
    def batches(self) -> int:
        """In a step, on all the processes together."""
        return self.accumulate * self.processes


def _first(*values: Value | None) -> Value:
    return next(value for value in values if value is not None)


def _steps(corpus_frames: int, step_frames: int, small: bool, tuning: bool) -> int:
    if tuning:
        frames = min(max(1_200_000, 20 * corpus_frames), 100 * corpus_frames)
    elif small:  # a fixed amount of work for minutes of audio, and more for hours
        frames = min(max(4_000_000, 30 * corpus_frames), 200 * corpus_frames)
    else:
        frames = 400 * corpus_frames
    return max(200, 100 * round(frames / step_frames / 100))


def _accumulation(asked: int | None, earlier: Recipe | None, processes: int) -> int:
    """A run that resumes on fewer processes makes up for them, and so takes the same steps."""
    accumulate = asked or max(1, round((earlier.batches if earlier else 1) / processes))
    if earlier and earlier.batches != accumulate * processes:
        log.warning(
            f"A step now has {accumulate * processes} batches (processes times train.accumulate). "
            f"Until now it had {earlier.batches}."
        )
    return accumulate


def _optimizer(asked: str, earlier: Recipe | None, small: bool) -> str:
    if earlier and asked not in ("auto", earlier.optimizer):
        raise TrainingError(
            f"This run has train.optimizer={earlier.optimizer}, not {asked}. "
            "Keep that to resume it, or give it as init_from with another run_dir."
        )
    if asked != "auto":
        return asked
    return earlier.optimizer if earlier else "muon" if small else "adamw"


def choose_recipe(
    config: TrainConfig,
    earlier: Recipe | None,
    corpus: PreparedCorpus,
    device: torch.device,
    processes: int = 1,
) -> Recipe:
    """A setting comes from `config` if given, else from the run being resumed, else from here."""
    gpu, asked = device.type == "cuda", config.train

    def kept(name: str, default: Value) -> Value:
        return _first(getattr(asked, name, None), getattr(earlier, name, None), default)

    size = "base" if gpu and corpus.seconds >= 3600 * _BASE_FROM_HOURS else "small"
    model = config.model or kept("model", ModelConfig(**preset("model", size)))
    small = model.width <= _SMALL_UP_TO_WIDTH

    longest = max(clip.frames for clip in corpus.clips)
    batch_frames = kept("batch_frames", max(longest, (1600 if small else 8000) * (2 if gpu else 1)))
    if batch_frames < longest:
        log.warning(f"train.batch_frames is raised to {longest}, to hold the longest clip.")
        batch_frames = longest
    corpus_frames = sum(clip.frames for clip in corpus.clips)
    accumulate = _accumulation(asked.accumulate, earlier, processes)
    step_frames = batch_frames * accumulate * processes
    max_steps = kept("max_steps", _steps(corpus_frames, step_frames, small, bool(config.init_from)))
    rarest = max((10_000 if gpu else 2000) // accumulate, 1)  # steps between checkpoints
    return Recipe(
        model=model,
        precision=modes.choose(config.precision, device, earlier.precision if earlier else None),
        max_steps=max_steps,
        batch_frames=batch_frames,
        learning_rate=kept(
            "learning_rate", (3e-3 if small else 5e-4) / (3 if config.init_from else 1)
        ),
        weight_decay=asked.weight_decay,
        clip_norm=asked.clip_norm,
        checkpoint_every=kept("checkpoint_every", min(max(math.ceil(max_steps / 5), 100), rarest)),
        log_every=kept("log_every", min(max(max_steps // 100, 1), 100)),
        seed=config.seed,
        accumulate=accumulate,
        processes=processes,
        optimizer=_optimizer(asked.optimizer, earlier, small),
        averaging=kept("averaging", _AVERAGED_SHARE * small),
        detail_weight=kept("detail_weight", float(small)),
        shuffle_words=kept("shuffle_words", _SHUFFLED_SHARE * (corpus.seconds < _SHUFFLED_UP_TO)),
    )
