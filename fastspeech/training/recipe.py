"""What each `auto` setting becomes, from the corpus, the model and the device."""

import logging
import math
from dataclasses import replace
from typing import Any

import torch

from fastspeech import modes
from fastspeech.config import ModelConfig, TrainConfig, preset
from fastspeech.config.settings import from_values, keys, values
from fastspeech.corpus import PreparedCorpus
from fastspeech.errors import ConfigError
from fastspeech.model.heads import HEADS
from fastspeech.ops.native.matmul_backend import fastest_matmul_backend
from fastspeech.voice.architectures import DEFAULT_OUTPUT

log = logging.getLogger(__name__)

_BASE_FROM_HOURS = 2.0
_SMALL_UP_TO_WIDTH = 256  # `medium` has the recipe of `small`
_BF16_FROM_WIDTH = 192  # on a CPU
_AVERAGED_SHARE = 0.15  # of the steps
_AUGMENTED_UP_TO_SECONDS = 3600
_SHUFFLED_SHARE = 0.9
_FROZEN_SAMPLER_UP_TO_SECONDS = 1800
_ADVERSARIAL_WEIGHT = 0.15
_PLAIN_SHARE = 0.5  # of the steps, before the discriminator joins
_PLAIN_SHARE_ON_A_CPU = 0.72  # for `small` from scratch, whose step the discriminator doubles
_USUAL_STEPS = 1100
_MAX_RATE_FACTOR = 1.5
_FULL_RATE_FROM_SECONDS = 60
_MIN_RATE_FACTOR = 0.3
_BATCHES_WORTH_COMPILING = 20_000


def is_small(model: ModelConfig) -> bool:
    return model.width <= _SMALL_UP_TO_WIDTH


def choose_recipe(
    config: TrainConfig,
    corpus: PreparedCorpus,
    device: torch.device,
    processes: int = 1,
    step: int = 0,
) -> TrainConfig:
    """Return `config` with no setting left `auto`. `step` is where the run stands."""
    declared, chosen = keys(TrainConfig), values(config)
    gpu, tuning = device.type == "cuda", bool(config.init_from)

    def auto(name: str, value: Any) -> Any:
        if declared[name].is_auto(chosen[name]):
            chosen[name] = value
        return chosen[name]

    size = "base" if gpu and corpus.seconds >= 3600 * _BASE_FROM_HOURS else "small"
    default = replace(ModelConfig(**preset("model", size)), output=DEFAULT_OUTPUT)
    model = (config.model or default).like(default)
    small, head = is_small(model), HEADS[model.output]
    # With minutes of speech, attention and positions serve only to learn the sentences by heart.
    model = chosen["model"] = model.like(
        replace(model, attention=not (small and head.learns_quickly), melody=True)
    )

    lengths = [clip.frames for clip in corpus.clips]
    on_cpu = 1600 if small else 8000
    frames = auto("train.batch_frames", max(*lengths, 2 * on_cpu if gpu else on_cpu))
    if frames < max(lengths):
        frames = chosen["train.batch_frames"] = max(lengths)
        log.warning(f"train.batch_frames is raised to {frames}, to hold the longest clip.")
    accumulate = auto("train.accumulate", 1)
    step_frames = frames * accumulate * processes
    brief = head.learns_quickly and (tuning or not gpu)
    steps = auto("train.max_steps", _steps(sum(lengths), step_frames, small, tuning, brief))
    rarest = max((10_000 if gpu else 2000) // accumulate, 1)  # steps between checkpoints
    auto("train.checkpoint_every", min(max(math.ceil(steps / 5), 100), rarest))
    auto("train.log_every", min(max(steps // 100, 1), 100))
    # Without the native kernels, the compiler would unroll every step of every GRU.
    kernels = config.kernels != "reference"
    long = (steps - step) * accumulate >= _BATCHES_WORTH_COMPILING
    if auto("train.compile", gpu and kernels and long) and gpu and not kernels:
        chosen["train.compile"] = False
        log.warning("Going on without torch.compile, since on a GPU it needs the native kernels.")

    auto("train.optimizer", "muon" if small else "adamw")
    rate = (3e-3 if small else 5e-4) / (3 if tuning else 1)
    if small and brief and not tuning:  # a short run gets as far with larger steps
        rate *= min(max(_USUAL_STEPS / steps, 1), _MAX_RATE_FACTOR)
    if tuning:  # seconds of speech lack most sounds, and a full rate would make it forget them
        rate *= min(max(corpus.seconds / _FULL_RATE_FROM_SECONDS, _MIN_RATE_FACTOR), 1)
    auto("train.learning_rate", round(rate, 6))
    auto("train.averaging", _AVERAGED_SHARE if small else 0.0)
    auto("train.detail_weight", 1.0 if small else 0.0)
    scarce = corpus.seconds < _AUGMENTED_UP_TO_SECONDS
    auto("train.shuffle_words", _SHUFFLED_SHARE if scarce and not head.learns_quickly else 0.0)
    auto("train.energy_noise", 0.0)
    auto("train.freeze_sampler", tuning and corpus.seconds < _FROZEN_SAMPLER_UP_TO_SECONDS)

    plain = _PLAIN_SHARE_ON_A_CPU if small and not (gpu or tuning) else _PLAIN_SHARE
    auto("train.adversarial_from", round(plain * steps))
    weight = auto("train.adversarial_weight", _ADVERSARIAL_WEIGHT if head.discriminator else 0.0)
    if weight and not head.discriminator:
        raise ConfigError(
            f"model.output={model.output} has no discriminator. Drop train.adversarial_weight."
        )

    auto("device", device.type)
    precision = modes.choose(
        config.precision, device, large_training=model.width >= _BF16_FROM_WIDTH
    )
    auto(
        "products",
        fastest_matmul_backend(bool(precision.autocast), kernels and device.type == "cpu"),
    )
    chosen |= {
        "precision": precision,
        "data.language": corpus.language,
        "data.sample_rate": corpus.settings.sample_rate,
    }
    return from_values(TrainConfig, chosen)


def _steps(corpus_frames: int, step_frames: int, small: bool, tuning: bool, brief: bool) -> int:
    """Return the length of a run. `brief` is for a head that learns quickly."""
    if tuning:  # longer, and it forgets how to say what the new recordings lack
        min_frames, epochs = (350_000, 10) if brief else (1_200_000, 20)
        frames = min(max(min_frames, epochs * corpus_frames), 100 * corpus_frames)
    elif small:  # a fixed amount of work for minutes of audio, and more for hours
        min_frames, epochs = (1_120_000, 14) if brief else (4_000_000, 30)
        frames = min(max(min_frames, epochs * corpus_frames), 200 * corpus_frames)
    else:
        frames = 400 * corpus_frames
    return max(100 if tuning and brief else 200, 100 * round(frames / step_frames / 100))
