"""A run remembers its settings. Each key's `on_resume` says what happens if it is given another."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

from fastspeech.common import files
from fastspeech.common.terminal import printable
from fastspeech.config import STARTER, TrainConfig
from fastspeech.config.plain import from_plain, to_plain
from fastspeech.config.settings import from_values, keys, values
from fastspeech.config.training import AUTO_VOICE
from fastspeech.engine import Run
from fastspeech.engine.run_dir import CONFIG_NAME, read_config
from fastspeech.errors import ConfigError, TrainingError
from fastspeech.voice.migrations import migrate_config

log = logging.getLogger(__name__)

_KEYS = keys(TrainConfig)
_WORDS = STARTER, AUTO_VOICE  # that `init_from` takes in place of a path
_INPUTS = ("data.path", "data.alignments", "train.wer_sentences", "train.mos_sentences")


def as_record(config: TrainConfig, asked: TrainConfig, run: Run) -> dict[str, Any]:
    """Return the settings for `config.yaml`, with a list of the keys that were `auto`."""
    portable = {name: _absolute(value) for name, value in values(config).items()}
    auto = [name for name, value in values(asked).items() if _KEYS[name].is_auto(value)]
    plain = to_plain(from_values(TrainConfig, portable | {"run_dir": run.dir}))
    return plain | {"processes": run.group.size, "auto": auto}


def without_paths(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the record for a checkpoint, which may be shared: it names no file of this machine."""

    def is_path(name: str, value: Any) -> bool:
        if name == "data.recogniser":  # a name on the Hub, or a folder
            return files.as_path(value).exists()
        return (
            name in _KEYS and Path in _KEYS[name].types and value not in (None, *map(str, _WORDS))
        )

    return {
        key: without_paths(value, f"{key}.") if isinstance(value, Mapping) else value
        for key, value in record.items()
        if not is_path(prefix + key, value)
    }


class EarlierSettings:
    """The settings of the run in a folder. Its `config.yaml` wins over its checkpoint."""

    def __init__(self, run: Run) -> None:
        self._dir, self._processes, self._is_leader = run.dir, run.group.size, run.group.leads
        self.saved, written = run.checkpoints.settings(), read_config(run.dir)
        if written:
            migrate_config(written)
        self._record = {**(self.saved or {}), **(written or {})}
        self._has_file = written is not None
        of_checkpoint, of_file = self._values(self.saved), self._values(written)
        self._had, self._wanted = of_file | of_checkpoint, of_checkpoint | of_file

    def combined_with(
        self, config: TrainConfig, given: Collection[str], needs_corpus: bool
    ) -> TrainConfig:
        """Return the settings that `config` asks for, and the run's own for the rest."""
        asked = {
            name: value
            for name, value in values(config).items()
            if name in given or value != _KEYS[name].default
        }
        if self.saved:  # here `auto` was settled when the run began
            asked = {
                name: value
                for name, value in asked.items()
                if _KEYS[name].on_resume == "machine" or not _KEYS[name].is_auto(value)
            }
            if "model" in asked:
                asked["model"] = asked["model"].like(self._had["model"])
        elif any(_differ(asked[k], self._had.get(k)) for k in {"data.path", "data.url"} & {*asked}):
            return config  # nothing was learnt here, and this is another voice
        kept = {name: value for name, value in self._remembered().items() if name not in asked}
        combined = kept | asked
        if self.saved:
            combined |= self._unchangeable(combined, asked)
            combined["train.accumulate"] = self._accumulation(asked.get("train.accumulate"))
        if self.saved and needs_corpus and "data.path" not in combined and not self._has_file:
            raise TrainingError(
                f"{self._dir} has no {CONFIG_NAME}, which names its corpus. Give data.path=."
            )
        self._announce_kept({name: combined[name] for name in kept})
        for name in _INPUTS[0 if needs_corpus else 2 :]:
            if kept.get(name) and not kept[name].exists():
                raise TrainingError(
                    f"{self._dir} has {name}={kept[name]}, which is not there. "
                    f"Give {name}= as it is now."
                )
        return from_values(TrainConfig, combined)

    def announce_changes(self, config: TrainConfig, step: int) -> None:
        """Log how `config`, with no `auto` left, differs from the run's settings."""
        now, finished = values(config), step >= config.train.max_steps
        changes = [
            _change(name, was, now[name])
            for name, was in (self._had.items() if self.saved else ())
            if _KEYS[name].on_resume == "change" and _differ(was, now[name])
        ]
        if finished:
            self._log(logging.INFO, f"{self._dir} finished at step {step}. {_CARRYING_ON}")
        if changes and finished:
            self._log(logging.WARNING, f"So this changes nothing: {'; '.join(changes)}.")
        elif changes:
            self._log(logging.WARNING, f"From step {step} on: {'; '.join(changes)}.")

    def _values(self, record: Mapping[str, Any] | None) -> dict[str, Any]:
        names = {each.name for each in fields(TrainConfig)}
        try:
            return from_plain(TrainConfig, {k: v for k, v in (record or {}).items() if k in names})
        except ConfigError as error:
            raise TrainingError(f"{self._dir / CONFIG_NAME} is wrong: {error}") from error

    def _remembered(self) -> dict[str, Any]:
        """Return the values to keep: an `auto` one only if saved, and not chosen for a machine."""
        auto = self._record.get("auto", ())
        return {
            name: value
            for name, value in self._wanted.items()
            if _KEYS[name].on_resume != "forget"
            and not (name in auto and (_KEYS[name].on_resume == "machine" or not self.saved))
        }

    def _unchangeable(self, now: Mapping[str, Any], asked: Collection[str]) -> dict[str, Any]:
        """Return the settings that a run cannot change, refusing or noting any attempt."""
        fixed = {k: v for k, v in self._had.items() if _KEYS[k].on_resume in ("refuse", "ignore")}
        for name, was in fixed.items():
            if not _differ(was, now[name]):
                continue
            if _KEYS[name].on_resume == "refuse" and name in asked:
                raise TrainingError(
                    f"{self._dir} has {difference(name, was, now[name])}. Leave that out to "
                    "resume it, or choose another run_dir."
                )
            notice = f"Keeping {difference(name, was, now[name])}, as {self._dir} began."
            self._log(logging.WARNING, notice)
        return fixed

    def _accumulation(self, asked: int | None) -> int:
        """Return the accumulation that keeps the run's step on this many processes, or `asked`."""
        had = self._wanted["train.accumulate"] * self._record["processes"]
        accumulate = asked or max(1, round(had / self._processes))
        if had != accumulate * self._processes:
            self._log(
                logging.WARNING,
                f"A step now has {accumulate * self._processes} batches (processes times "
                f"train.accumulate). Until now it had {had}.",
            )
        return accumulate

    def _announce_kept(self, kept: Mapping[str, Any]) -> None:
        """Log the kept settings that are not defaults, and that the start-up summary omits."""
        unusual = [
            f"{name}={_shown(value)}"
            for name, value in kept.items()
            if not _KEYS[name].is_auto(_KEYS[name].default) and value != _KEYS[name].default
        ]
        if unusual:
            self._log(logging.INFO, f"Keeping {' '.join(unusual)} from {self._dir}.")

    def _log(self, level: int, notice: str) -> None:
        if self._is_leader:
            log.log(level, notice)


_CARRYING_ON = "A higher train.max_steps carries it on, and init_from starts a new run from it."


def difference(name: str, was: Any, now: Any) -> str:
    """Describe how a setting differs, as in "model.width=32, not 16"."""
    name, was, now = _first_difference(name, was, now)
    return f"{name}={_shown(was)}, not {_shown(now)}"


def _change(name: str, was: Any, now: Any) -> str:
    name, was, now = _first_difference(name, was, now)
    return f"{name}={_shown(now)}, where the run had {_shown(was)}"


def _first_difference(name: str, was: Any, now: Any) -> tuple[str, Any, Any]:
    if is_dataclass(was) and is_dataclass(now) and not isinstance(was, type):
        for key, value in asdict(was).items():
            if getattr(now, key) != value:
                return f"{name}.{key}", value, getattr(now, key)
    return name, was, now


def _absolute(value: Any) -> Any:
    return value.resolve() if isinstance(value, Path) and value not in _WORDS else value


def _differ(first: Any, second: Any) -> bool:
    return bool(_absolute(first) != _absolute(second))


def _shown(value: Any) -> str:
    """Write a value as it is typed on the command line."""
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else printable(str(value))
