"""Saving a run, and finding where it left off."""

import json
import logging
import math
import shutil
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fastspeech import files
from fastspeech.config import ModelConfig, PrecisionConfig
from fastspeech.errors import ConfigError, NewerFormatError, TrainingError, VoiceError
from fastspeech.training.batches import Cursor
from fastspeech.training.recipe import Recipe
from fastspeech.voice import (
    CHECKPOINTS,
    VOICE_NAME,
    VoiceFile,
    checkpoint_path,
    list_checkpoints,
    read_section,
)

log = logging.getLogger(__name__)

CHECKPOINT_VERSION = 2
BEST_NAME = "best.safetensors"
_KEY, _STATE, _REHEARSAL = "fastspeech.checkpoint", "training.", "rehearsal."
_KEPT = 3


@dataclass(frozen=True)
class Checkpoint:
    voice: VoiceFile
    recipe: Recipe
    cursor: Cursor
    corpus_digest: str
    state: Mapping[str, Tensor]  # from Learner.state_dict
    corpus_facts: Mapping[str, Any] = field(default_factory=dict)  # to say how another differs
    rehearsal: Mapping[str, Tensor] = field(default_factory=dict)  # see fine_tuning.py
    validation_loss: float | None = None

    def save(self, run_dir: Path) -> None:
        """Write this checkpoint, and then all that follows from it."""
        description = {
            "version": CHECKPOINT_VERSION,
            "recipe": asdict(self.recipe),
            "cursor": asdict(self.cursor),
            "corpus_digest": self.corpus_digest,
            "corpus_facts": self.corpus_facts,
            "validation_loss": self.validation_loss,
            "crc32": self._checksum(),
        }
        path = checkpoint_path(run_dir, self.cursor.step)
        path.parent.mkdir(exist_ok=True)
        tensors = {_STATE + name: tensor for name, tensor in self.state.items()}
        tensors |= {_REHEARSAL + name: tensor for name, tensor in self.rehearsal.items()}
        self.voice.save(path, tensors, {_KEY: json.dumps(description)})
        self._follow_up(run_dir)

    def finish_saving(self, run_dir: Path) -> None:
        """For a run's last checkpoint. A kill may have come between it and its voice."""
        try:
            found = VoiceFile.load(run_dir / VOICE_NAME).weights
        except VoiceError:
            found = {}
        ours = self.voice.weights
        if found.keys() != ours.keys() or not all(found[k].equal(ours[k]) for k in ours):
            log.warning(f"{VOICE_NAME} was not that of the last checkpoint; writing it again.")
            self._follow_up(run_dir)

    def _follow_up(self, run_dir: Path) -> None:
        path = checkpoint_path(run_dir, self.cursor.step)
        kept = [other for other in list_checkpoints(run_dir) if other <= path]
        _keep_best(kept, run_dir / CHECKPOINTS / BEST_NAME)
        for old in kept[:-_KEPT]:
            old.unlink()
        self.voice.save(run_dir / VOICE_NAME)

    def _checksum(self) -> int:
        """safetensors notices a file cut short, but not one with a block of it lost."""
        total, voice = 0, self.voice
        for group in ({"": voice.filterbank}, voice.weights, self.state, self.rehearsal):
            for name in sorted(group):
                flat = group[name].detach().cpu().contiguous().view(-1)
                total = zlib.crc32(flat.view(torch.uint8).numpy().data, total)
        return total

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        description, state = read_section(path, _KEY, CHECKPOINT_VERSION, _STATE)
        try:
            recipe = description["recipe"]
            recipe["model"] = ModelConfig(**recipe["model"])
            recipe["precision"] = PrecisionConfig(**recipe["precision"])
            checkpoint = cls(
                VoiceFile.load(path),
                Recipe(**recipe),
                Cursor(**description["cursor"]),
                description["corpus_digest"],
                state,
                description.get("corpus_facts", {}),
                read_section(path, _KEY, CHECKPOINT_VERSION, _REHEARSAL)[1],
                description.get("validation_loss"),
            )
            if description["version"] > 1 and description["crc32"] != checkpoint._checksum():
                raise ValueError("its checksum differs")
        except (KeyError, TypeError, ValueError, ConfigError) as error:
            raise VoiceError(f"{path} is damaged ({error}). Use an earlier checkpoint.") from error
        return checkpoint


def _description(path: Path) -> dict[str, Any] | None:
    try:
        return read_section(path, _KEY, CHECKPOINT_VERSION, None)[0]
    except VoiceError:
        return None


def _keep_best(checkpoints: list[Path], best: Path) -> None:
    def loss(path: Path) -> float:
        found = (_description(path) or {}).get("validation_loss")
        return math.inf if found is None else found

    if (winner := min([best, *checkpoints], key=loss)) != best:
        with files.replacing(best) as partial:
            try:
                partial.hardlink_to(winner)
            except OSError:  # some network file systems have no links
                shutil.copyfile(winner, partial)


def recorded_facts(run_dir: Path) -> Mapping[str, Any] | None:
    """The `corpus_facts` of the run in this folder, if it holds one. It reads no tensor."""
    newest = next(filter(None, map(_description, reversed(list_checkpoints(run_dir)))), None)
    return newest and newest.get("corpus_facts", {})


def latest_checkpoint(run_dir: Path) -> Checkpoint | None:
    """The newest that is whole. `None` means that there is no run here to lose."""
    best, damaged = list((run_dir / CHECKPOINTS).glob(BEST_NAME)), list[Path]()
    paths = [*best, *list_checkpoints(run_dir)]
    for path in reversed(paths):
        try:
            checkpoint = Checkpoint.load(path)
        except NewerFormatError:
            raise
        except VoiceError:
            log.warning(f"{path} is damaged; looking for an earlier checkpoint.")
            damaged.append(path)
            continue
        if best and any(map(best[0].samefile, damaged)):  # its header might keep it the best
            best[0].unlink()
        return checkpoint
    if paths or (run_dir / VOICE_NAME).exists():
        raise TrainingError(
            f"{run_dir} holds a run with no whole checkpoint to resume. Choose another run_dir."
        )
    return None
