"""A run remembers its settings. Each key's `on_resume` says what happens if it is given another."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

from fastspeech.common import files
from fastspeech.config import STARTER, TrainConfig
from fastspeech.config.plain import from_plain, to_plain
from fastspeech.config.settings import from_values, keys, values
from fastspeech.engine import Run
from fastspeech.engine.run_dir import CONFIG_NAME, read_config
from fastspeech.errors import ConfigError, TrainingError

log = logging.getLogger(__name__)

_KEYS = keys(TrainConfig)
_INPUTS = ("data.path", "data.alignments", "train.wer_sentences", "train.mos_sentences")


def as_record(config: TrainConfig, asked: TrainConfig, run: Run) -> dict[str, Any]:
    """For `config.yaml` and the checkpoints: `config`, and which of its values were chosen."""
    portable = {name: _absolute(value) for name, value in values(config).items()}
    auto = [name for name, value in values(asked).items() if _KEYS[name].is_auto(value)]
    plain = to_plain(from_values(TrainConfig, portable | {"run_dir": run.dir}))
    return plain | {"processes": run.group.size, "auto": auto}


def without_paths(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the record for a checkpoint, which may be shared: it names no file of this machine."""

    def is_path(name: str, value: Any) -> bool:
        if name == "data.recogniser":  # a name on the Hub, or a folder
            return files.as_path(value).exists()
        return name in _KEYS and Path in _KEYS[name].types and value not in (None, str(STARTER))

    return {
        key: without_paths(value, f"{key}.") if isinstance(value, Mapping) else value
        for key, value in record.items()
        if not is_path(prefix + key, value)
    }


class EarlierSettings:
    """Those of the run in a folder. Its `config.yaml` is later than its checkpoint, and wins."""

    def __init__(self, run: Run) -> None:
        self._dir, self._processes, self._speaks = run.dir, run.group.size, run.group.leads
        self.saved, written = run.checkpoints.settings(), read_config(run.dir)
        self._record = {**(self.saved or {}), **(written or {})}
        self._has_file = written is not None
        of_checkpoint, of_file = self._values(self.saved), self._values(written)
        self._had, self._wanted = of_file | of_checkpoint, of_checkpoint | of_file

    def combined_with(
        self, config: TrainConfig, given: Collection[str], needs_corpus: bool
    ) -> TrainConfig:
        """What `config` asks for, and otherwise what the run had."""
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
        """Once no setting is `auto`."""
        now, finished = values(config), step >= config.train.max_steps
        changes = [
            _change(name, was, now[name])
            for name, was in (self._had.items() if self.saved else ())
            if _KEYS[name].on_resume == "change" and _differ(was, now[name])
        ]
        if finished:
            self._say(logging.INFO, f"{self._dir} finished at step {step}. {_CARRYING_ON}")
        if changes and finished:
            self._say(logging.WARNING, f"So this changes nothing: {'; '.join(changes)}.")
        elif changes:
            self._say(logging.WARNING, f"From step {step} on: {'; '.join(changes)}.")

    def _values(self, record: Mapping[str, Any] | None) -> dict[str, Any]:
        names = {each.name for each in fields(TrainConfig)}
        try:
            return from_plain(TrainConfig, {k: v for k, v in (record or {}).items() if k in names})
        except ConfigError as error:
            raise TrainingError(f"{self._dir / CONFIG_NAME} is wrong: {error}") from error

    def _remembered(self) -> dict[str, Any]:
        """An `auto` value stays as it was fixed, unless it suits a machine or nothing was saved."""
        auto = self._record.get("auto", _auto_in_version_1(self._wanted))
        return {
            name: value
            for name, value in self._wanted.items()
            if _KEYS[name].on_resume != "forget"
            and not (name in auto and (_KEYS[name].on_resume == "machine" or not self.saved))
        }

    def _unchangeable(self, now: Mapping[str, Any], asked: Collection[str]) -> dict[str, Any]:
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
            self._say(logging.WARNING, notice)
        return fixed

    def _accumulation(self, asked: int | None) -> int:
        """A run that resumes on fewer processes makes up for them, and so takes the same steps."""
        had = self._wanted["train.accumulate"] * self._record["processes"]
        accumulate = asked or max(1, round(had / self._processes))
        if had != accumulate * self._processes:
            self._say(
                logging.WARNING,
                f"A step now has {accumulate * self._processes} batches (processes times "
                f"train.accumulate). Until now it had {had}.",
            )
        return accumulate

    def _announce_kept(self, kept: Mapping[str, Any]) -> None:
        """Of those that no other line prints."""
        unusual = [
            f"{name}={_shown(value)}"
            for name, value in kept.items()
            if not _KEYS[name].is_auto(_KEYS[name].default) and value != _KEYS[name].default
        ]
        if unusual:
            self._say(logging.INFO, f"Keeping {' '.join(unusual)} from {self._dir}.")

    def _say(self, level: int, notice: str) -> None:
        if self._speaks:
            log.log(level, notice)


_CARRYING_ON = "A higher train.max_steps carries it on, and init_from starts a new run from it."


def difference(name: str, was: Any, now: Any) -> str:
    """Such as "model.width=32, not 16"."""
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


def _auto_in_version_1(had: Mapping[str, Any]) -> list[str]:
    """That `config.yaml` does not say. These are the values that `auto` would have given."""
    on_cpu = had.get("device") == "cpu"
    usual = {"kernels": had.get("kernels") == "native", "device": True}
    usual["train.compile"] = not (on_cpu and had.get("train.compile"))
    return [name for name, is_usual in usual.items() if is_usual]


def _absolute(value: Any) -> Any:
    return value.resolve() if isinstance(value, Path) and value != STARTER else value


def _differ(first: Any, second: Any) -> bool:
    return bool(_absolute(first) != _absolute(second))


def _shown(value: Any) -> str:
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
