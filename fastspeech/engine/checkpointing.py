"""Saving a run, and finding where it left off."""

import json
import logging
import math
import shutil
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fastspeech.common import files
from fastspeech.common.checkpoint_paths import (
    BEST_NAME,
    CHECKPOINTS,
    checkpoint_path,
    list_checkpoints,
)
from fastspeech.common.tensor_file import TensorFile
from fastspeech.engine.task import Tensors
from fastspeech.errors import DamagedFileError, TrainingError

log = logging.getLogger(__name__)

CHECKPOINT_VERSION = 4
_KEY = "fastspeech.checkpoint"
_STATE = "state/"
_KEPT = 3  # of the latest checkpoints
_DAMAGE = (AttributeError, LookupError, TypeError, ValueError)  # from JSON of the wrong shape


@dataclass(frozen=True)
class Checkpoint:
    """A run's whole state at one step.

    Its file is the task's artifact with more in it, so whatever opens one opens the other.

    Each part's tensors are under `state/<part>/`: `weights` (the latest, in fp32, where the
    artifact's may be an average), each phase's `optimizer`, `loss_scale` and `average`, the
    loader's `cursor`, and the `task`'s own. The JSON's `links` lead from a tensor's other names to
    the one that it is stored under, and its `crc32` covers the tensors and the JSON.
    """

    step: int
    settings: Mapping[str, Any]
    state: Mapping[str, Tensors]  # each part's `state_dict`
    artifact: TensorFile
    validation_loss: float | None = None

    def as_file(self) -> TensorFile:
        """Return the file to store, in which a tensor with several names is kept once."""
        named = dict(self.artifact.tensors)
        for part, state in self.state.items():
            named |= {f"{_STATE}{part}/{name}": tensor for name, tensor in state.items()}
        first = {id(tensor): name for name, tensor in reversed(named.items())}
        links = {name: first[id(t)] for name, t in named.items() if first[id(t)] != name}
        description = {
            "version": CHECKPOINT_VERSION,
            "step": self.step,
            "settings": self.settings,
            "validation_loss": self.validation_loss,
            "parts": list(self.state),
            "links": links,
        }
        stored = {name: tensor for name, tensor in named.items() if name not in links}
        file = TensorFile(stored, {**self.artifact.documents, _KEY: description})
        description["crc32"] = _checksum(file)
        return file

    @classmethod
    def from_file(cls, file: TensorFile) -> "Checkpoint":
        about = file.documents[_KEY]
        linked = {name: file.tensors[target] for name, target in about["links"].items()}
        whole = TensorFile(file.tensors | linked)
        artifact = TensorFile(
            {name: t for name, t in whole.tensors.items() if not name.startswith(_STATE)},
            {name: document for name, document in file.documents.items() if name != _KEY},
        )
        state = {part: whole.under(f"{_STATE}{part}/") for part in about["parts"]}
        return cls(about["step"], about["settings"], state, artifact, about["validation_loss"])


def _checksum(file: TensorFile) -> int:
    """Return the CRC-32 of the whole file. safetensors itself would not notice a lost block."""
    documents = file.documents | {_KEY: file.documents[_KEY] | {"crc32": 0}}
    total = zlib.crc32(json.dumps([documents, sorted(file.tensors)], sort_keys=True).encode())
    for _, tensor in sorted(file.tensors.items()):
        total = zlib.crc32(tensor.contiguous().view(-1).view(torch.uint8).numpy().data, total)
    return total


def host_copier() -> Callable[[Tensor], Tensor]:
    """Return a function that copies a tensor to the host, once however many names it has."""
    copies: dict[tuple[Any, ...], tuple[Tensor, Tensor]] = {}

    def copy(tensor: Tensor) -> Tensor:
        place = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
        if place not in copies:  # the original is held, so that its address is not used again
            copies[place] = tensor, tensor.detach().to("cpu", copy=True)
        return copies[place][1]

    return copy


class Checkpoints:
    """The saved files of one run: its last few checkpoints, its best, and its artifact."""

    def __init__(
        self, run_dir: Path, artifact_name: str, migrate: Callable[[TensorFile], None] | None = None
    ) -> None:
        """`migrate` brings a file of an earlier version up to date, in place.

        It checks that version's checksum itself, and leaves `None` for it.
        """
        self.artifact_path, self._best = run_dir / artifact_name, run_dir / CHECKPOINTS / BEST_NAME
        self._run_dir, self._migrate = run_dir, migrate or (lambda file: None)

    def paths(self) -> list[Path]:
        """Return the checkpoints' paths: the best, then the others from oldest to newest."""
        listed = list_checkpoints(self._run_dir)
        return [self._best, *listed] if self._best.exists() else listed

    def save(self, checkpoint: Checkpoint) -> None:
        """Write a checkpoint, update the best one, drop old ones, and write the artifact."""
        path = checkpoint_path(self._run_dir, checkpoint.step)
        path.parent.mkdir(exist_ok=True)
        checkpoint.as_file().save(path)
        self._follow_up(checkpoint)

    def finish_saving(self, checkpoint: Checkpoint) -> None:
        """Write the last checkpoint's artifact, if a kill came between the two."""
        try:
            artifact = TensorFile.load(self.artifact_path)
            self._migrate(artifact)
            found = artifact.tensors
        except (DamagedFileError, *_DAMAGE):
            found = {}
        ours = checkpoint.artifact.tensors
        if not all(k in found and found[k].equal(ours[k]) for k in ours):  # it may have gained more
            name = self.artifact_path.name
            log.warning(f"{name} was not that of the last checkpoint; writing it again.")
            self._follow_up(checkpoint)

    def load(self, path: Path) -> Checkpoint:
        """Read, check and migrate one checkpoint. Raise `DamagedFileError` if it is not whole."""
        file = TensorFile.load(path)
        file.require(_KEY, CHECKPOINT_VERSION, path)
        try:
            self._migrate(file)
            checksum = file.documents[_KEY]["crc32"]
            if checksum is not None and checksum != _checksum(file):
                raise ValueError("its checksum differs")
            return Checkpoint.from_file(file)
        except _DAMAGE as error:
            raise DamagedFileError(f"{path} is damaged ({error}).") from error

    def latest(self) -> Checkpoint | None:
        """Return the newest whole checkpoint, or `None` if there is no run here to lose."""
        paths, damaged = self.paths(), list[Path]()
        for path in reversed(paths):
            try:
                checkpoint = self.load(path)
            except DamagedFileError:
                log.warning(f"{path} is damaged; looking for an earlier checkpoint.")
                damaged.append(path)
                continue
            # Its header might keep it the best.
            if self._best in paths and any(map(self._best.samefile, damaged)):
                self._best.unlink()
            return checkpoint
        if paths or self.artifact_path.exists():
            raise TrainingError(
                f"{self._run_dir} holds a run with no whole checkpoint to resume. "
                "Choose another run_dir."
            )
        return None

    def settings(self) -> Mapping[str, Any] | None:
        """Return the settings in the newest checkpoint that has any, reading no tensor."""
        newest = next(filter(None, map(self.describe, reversed(self.paths()))), None)
        return newest and newest["settings"]

    def describe(self, path: Path) -> Mapping[str, Any] | None:
        """Return a checkpoint's JSON, unless the file is missing, damaged or something else."""
        try:
            file = TensorFile.load(path, lambda _: False)
            file.require(_KEY, CHECKPOINT_VERSION, path)
            self._migrate(file)
            about = file.documents[_KEY]
            return {key: about[key] for key in ("step", "settings", "validation_loss")}
        except (DamagedFileError, *_DAMAGE):
            return None

    def _follow_up(self, checkpoint: Checkpoint) -> None:
        path = checkpoint_path(self._run_dir, checkpoint.step)
        kept = [other for other in list_checkpoints(self._run_dir) if other <= path]
        self._keep_best(kept)
        for old in kept[:-_KEPT]:
            old.unlink()
        checkpoint.artifact.save(self.artifact_path)

    def _keep_best(self, candidates: list[Path]) -> None:
        def loss(path: Path) -> float:
            found = (self.describe(path) or {}).get("validation_loss")
            return math.inf if found is None else found

        if (winner := min([self._best, *candidates], key=loss)) != self._best:
            with files.replacing(self._best) as partial:
                try:
                    partial.hardlink_to(winner)
                except OSError:  # some network file systems have no links
                    shutil.copyfile(winner, partial)
