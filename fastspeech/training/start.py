"""Where a run starts: at its own checkpoint, at another voice, or at nothing."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from fastspeech.config import DataConfig, ModelConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.errors import TrainingError
from fastspeech.training.batches import Cursor
from fastspeech.training.checkpoints import Checkpoint, latest_checkpoint
from fastspeech.training.dataset import new_voice
from fastspeech.training.recipe import choose_recipe

log = logging.getLogger(__name__)


def starting_point(
    config: TrainConfig,
    run_dir: Path,
    corpus: PreparedCorpus,
    device: torch.device,
    processes: int = 1,
) -> Checkpoint:
    saved, facts = latest_checkpoint(run_dir), _facts(config.data, corpus)
    recipe = choose_recipe(config, saved.recipe if saved else None, corpus, device, processes)
    if saved is None:
        torch.manual_seed(config.seed)
        return Checkpoint(
            new_voice(corpus, recipe.model), recipe, Cursor(), corpus.content, {}, facts
        )
    if saved.corpus_digest != corpus.content:
        raise TrainingError(
            f"{run_dir} was trained on other audio or texts: "
            f"{_difference(saved.corpus_facts, facts)}.\n"
            "Give the data.path in its config.yaml to resume it, or choose another run_dir."
        )
    if difference := model_difference(saved.recipe.model, recipe.model):
        raise TrainingError(
            f"{run_dir} has {difference}. Keep that to resume it, or choose another run_dir."
        )
    return replace(saved, recipe=recipe, corpus_facts=facts)


def model_difference(was: ModelConfig, now: ModelConfig) -> str | None:
    for key, value in asdict(was).items():
        if getattr(now, key) != value:
            return f"model.{key}={value}, not {getattr(now, key)}"
    return None


def _facts(data: DataConfig, corpus: PreparedCorpus) -> dict[str, Any]:
    return {
        "language": corpus.language,
        "clips": len(corpus.clips),
        "speakers": len({clip.speaker for clip in corpus.clips}),
        "words": sum(len(clip.words) for clip in corpus.clips),
        "seconds": round(corpus.seconds, 2),
    }


def _difference(was: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    changed = [key for key in now if was.get(key, now[key]) != now[key]]
    changes = [f"{key} {was[key]}, now {now[key]}" for key in changed]
    return "; ".join(changes) or "a recording, a name or a transcript has changed"
