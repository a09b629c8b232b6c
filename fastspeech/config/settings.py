"""Declaring a setting, once: its type, default, help, limits, and what resuming does with it.

The files of `conf/`, `--help`, the checks and a run's `config.yaml` all follow from that.
"""

import dataclasses
import math
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, get_args, get_type_hints

from fastspeech.common import files
from fastspeech.config.checks import at_least, one_of
from fastspeech.config.presets import preset
from fastspeech.errors import ConfigError

# `int | Auto` is None until a run fixes it. Code that runs after that need not check for None.
if TYPE_CHECKING:
    Auto = Any
else:
    Auto = None

Config = TypeVar("Config", bound="Settings")

_type_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)

REQUIRED = "???"  # as Hydra writes it

# What a resumed run does when it is given another value than it had:
#   change   takes it, with a notice       ignore   keeps its own, with a notice
#   refuse   stops                         forget   never remembers this one
#   machine  as `change`, and where the value was `auto`, chooses again at each start
OnResume = Literal["change", "ignore", "refuse", "forget", "machine"]


@dataclass(frozen=True)
class Key:
    """A setting as the command line sees it."""

    help: str
    topic: str = ""  # its heading in the help; if empty, that of the key declared before it
    auto: bool = False  # None is written as `auto`
    minimum: float | None = None
    maximum: float = math.inf
    choices: Collection[str] = ()
    on_resume: OnResume = "change"
    synonyms: Collection[str] = ()  # what people type in its place, to be pointed to it
    name: str = ""  # with its section: train.max_steps
    types: tuple[Any, ...] = ()
    default: Any = REQUIRED

    @property
    def is_group(self) -> bool:
        """Whether the key's value is one of the files in `conf/<name>/`."""
        return dataclasses.is_dataclass(self.types[0])

    def is_auto(self, value: Any) -> bool:
        """Return whether `value` leaves this key for the program to choose."""
        return value in ("auto", Path("auto")) or (self.auto and value is None)

    def checked(self, value: Any) -> Any:
        """Return `value` if it is within the key's limits. A string becomes a path or a preset."""
        if Path in self.types and isinstance(value, str | os.PathLike):
            return files.as_path(value)
        if self.is_group and isinstance(value, str):
            return None if value == "auto" else self.types[0](**preset(self.name, value))
        if self.choices:
            one_of(self.choices, self.name, value)
        if self.minimum is not None and value is not None:
            if self.maximum < math.inf and not self.minimum <= value <= self.maximum:
                limits = f"from {self.minimum} to {self.maximum}"
                raise ConfigError(f"{self.name} must be {limits}, not {value}.")
            at_least(self.minimum, self.name, value)
        return value


def setting(default: Any, help: str, **about: Any) -> Any:
    """Declare a field of a `Settings` class. `about` holds the other fields of its `Key`."""
    metadata = {"key": Key(help, default=default, **about)}
    return field(default=MISSING if default is REQUIRED else default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """A command's keys, or a section of them. A subclass's docstring opens the command's help."""

    _prefix: ClassVar[str] = ""  # of a section: "train."
    _takes_experiments: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, key in _own_keys(type(self)).items():
            object.__setattr__(self, name, key.checked(getattr(self, name)))


def _own_keys(schema: type[Settings]) -> Mapping[str, Key]:
    """Return the keys that are in no nested section, by the names of their fields."""
    hints, found, topic = _type_hints(schema), {}, "Keys"
    for each in fields(schema):
        if key := each.metadata.get("key"):
            topic, hint = key.topic or topic, hints[each.name]
            name, types = schema._prefix + each.name, get_args(hint) or (hint,)
            found[each.name] = replace(key, name=name, types=types, topic=topic)
    return found


def sections(schema: type[Settings]) -> dict[str, type[Settings]]:
    """Return the class of each nested section, such as `data`, by its name."""
    hints = _type_hints(schema)
    return {each.name: hints[each.name] for each in fields(schema) if not each.metadata}


def keys(schema: type[Settings]) -> dict[str, Key]:
    """Return every key by its full name, including the keys of the sections."""
    found: dict[str, Key] = {}
    own, nested = _own_keys(schema), sections(schema)
    for name in (each.name for each in fields(schema)):
        found |= keys(nested[name]) if name in nested else {own[name].name: own[name]}
    return found


def values(config: Settings) -> dict[str, Any]:
    """Return every key's value, by the key's full name."""
    found = {key.name: getattr(config, name) for name, key in _own_keys(type(config)).items()}
    for name in sections(type(config)):
        found |= values(getattr(config, name))
    return {name: found[name] for name in keys(type(config))}


def from_values(schema: type[Config], given: Mapping[str, Any]) -> Config:
    """Build settings from values by full name, as `values` gives them. A missing key defaults."""
    own = {name: given[key.name] for name, key in _own_keys(schema).items() if key.name in given}
    return schema(**own, **{k: from_values(v, given) for k, v in sections(schema).items()})
