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
from fastspeech.training import fine_tuning
from fastspeech.training.batches import Cursor
from fastspeech.training.checkpoints import Checkpoint, latest_checkpoint, recorded_facts
from fastspeech.training.dataset import new_voice
from fastspeech.training.recipe import choose_recipe
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_PREPARATION = ("trim", "level")


def before_preparing(config: TrainConfig, run_dir: Path) -> TrainConfig:
    """Refuse a wrong `init_from` at once, and have a resumed run keep the features that it had."""
    facts = recorded_facts(run_dir)
    if facts is None:
        if config.init_from:
            VoiceFile.load(config.init_from)
        return config
    kept = {key: facts.get(key, False) for key in _PREPARATION}  # version 1 did neither
    for key, value in kept.items():
        if value != getattr(config.data, key):
            log.warning(f"Keeping data.{key}={str(value).lower()}, as {run_dir} began.")
    return replace(config, data=replace(config.data, **kept))


def starting_point(
    config: TrainConfig,
    run_dir: Path,
    corpus: PreparedCorpus,
    device: torch.device,
    processes: int = 1,
) -> Checkpoint:
    saved, facts = latest_checkpoint(run_dir), _facts(config.data, corpus)
    if saved is None:
        return replace(_new_run(config, corpus, device, processes), corpus_facts=facts)
    if config.init_from:
        log.info(f"{run_dir} has a checkpoint of its own, so init_from is not read.")
    if saved.corpus_digest != corpus.content:
        raise TrainingError(
            f"{run_dir} was trained on other audio or texts: "
            f"{_difference(saved.corpus_facts, facts)}.\n"
            "Give the data.path in its config.yaml to resume it, or choose another run_dir."
        )
    if saved.corpus_facts.get("alignments", False) != facts["alignments"]:
        raise TrainingError(
            f"{run_dir} was trained {'without' if facts['alignments'] else 'with'} "
            "data.alignments. Keep that to resume it, or choose another run_dir."
        )
    recipe = choose_recipe(config, saved.recipe, corpus, device, processes)
    if difference := _model_difference(saved.recipe.model, recipe.model):
        raise TrainingError(
            f"{run_dir} has {difference}. Keep that to resume it, or choose another run_dir."
        )
    return replace(saved, recipe=recipe, corpus_facts=facts)


def _new_run(
    config: TrainConfig, corpus: PreparedCorpus, device: torch.device, processes: int
) -> Checkpoint:
    old = VoiceFile.load(config.init_from) if config.init_from else None
    if old:
        model = config.model or old.model
        like_ours = replace(old.model, name=model.name, dropout=model.dropout)
        if difference := _model_difference(like_ours, model):
            raise TrainingError(f"{config.init_from} has {difference}. Leave out model=.")
        config = replace(config, model=model)
    recipe = choose_recipe(config, None, corpus, device, processes)
    torch.manual_seed(config.seed)
    voice, rehearsed = new_voice(corpus, recipe.model), {}
    if old:
        voice = fine_tuning.extended(old, voice)
        rehearsed = fine_tuning.rehearsal(old, voice, corpus)
    return Checkpoint(voice, recipe, Cursor(), corpus.content, {}, rehearsal=rehearsed)


def _model_difference(was: ModelConfig, now: ModelConfig) -> str | None:
    for key, value in asdict(was).items():
        if getattr(now, key) != value:
            return f"model.{key}={value}, not {getattr(now, key)}"
    return None


def _facts(data: DataConfig, corpus: PreparedCorpus) -> dict[str, Any]:
    return {
        **{key: getattr(data, key) for key in _PREPARATION},
        "alignments": bool(data.alignments),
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
