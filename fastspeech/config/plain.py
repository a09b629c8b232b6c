"""Converting settings to and from the nested dictionaries of YAML and JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, asdict, fields
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, get_args, get_type_hints

from fastspeech.common import files
from fastspeech.config.presets import preset, preset_names
from fastspeech.config.settings import REQUIRED, Key, Settings, keys, sections, values
from fastspeech.errors import ConfigError

_TYPE_NAMES = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
_LEAST_SIMILARITY = 0.8  # of a typing mistake, as against another word
_WITHOUT_SIZES = {"name", "output", "attention", "melody"}  # of `model`


def to_plain(config: Settings) -> dict[str, Any]:
    """Return the settings as nested dictionaries of strings, numbers and booleans."""
    tree: dict[str, Any] = {}
    declared = keys(type(config))
    for name, value in values(config).items():
        section, _, leaf = name.rpartition(".")
        if value is not None and declared[name].is_group:
            value = asdict(value)
        branch = tree.setdefault(section, {}) if section else tree
        branch[leaf] = str(value) if isinstance(value, Path) else value
    return tree


def from_plain(schema: type[Settings], tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of each key in `tree`, by its full name and in its own type."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        nested = name in sections(schema) and isinstance(value, Mapping)
        flat |= {f"{name}.{k}": v for k, v in value.items()} if nested else {name: value}
    declared = keys(schema)
    if unknown := [name for name in flat if name not in declared]:
        raise unknown_key(schema, unknown[0])
    return {name: _read(declared[name], value) for name, value in flat.items()}


def leaf_types(schema: type[Settings]) -> dict[str, tuple[Any, ...]]:
    """Return the types of each key that takes one value, such as `seed` and `model.width`."""
    found: dict[str, tuple[Any, ...]] = {}
    for key in keys(schema).values():
        found |= _group_types(key) if key.is_group else {key.name: key.types}
    return found


def unknown_key(schema: type[Settings], name: str, others: Iterable[str] = ()) -> ConfigError:
    """Return the error for an unknown key, which suggests a known one only if that is very near."""
    spellings = {known: [known] for known in (*keys(schema), *leaf_types(schema), *others)}
    for key in keys(schema).values():
        spellings[key.name] += key.synonyms

    def similarity(known: str) -> float:
        typed, words = name.rpartition(".")[2], (s.rpartition(".")[2] for s in spellings[known])
        return max(SequenceMatcher(None, typed, word).ratio() for word in words)

    best = max(spellings, key=similarity, default=None)
    guess = f" Did you mean {best}?" if best and similarity(best) >= _LEAST_SIMILARITY else ""
    return ConfigError(f"There is no key {name!r}.{guess} --help lists the keys.")


def _group_types(key: Key) -> dict[str, tuple[Any, ...]]:
    hints = get_type_hints(key.types[0])
    return {f"{key.name}.{name}": get_args(hint) or (hint,) for name, hint in hints.items()}


def _read(key: Key, value: Any) -> Any:
    if key.is_group and isinstance(value, Mapping):
        return _read_group(key, value)
    if key.is_group and (value is None or isinstance(value, str)):
        return key.checked(value)
    if value == key.default == REQUIRED:
        raise ConfigError(f"{key.name}= is required. --help shows an example.")
    return None if key.auto and value == "auto" else _convert(key.name, value, key.types)


def _read_group(key: Key, tree: Mapping[str, Any]) -> Any:
    """Return the `model` or `precision` that a preset's keys describe, or `None` for `auto`."""
    if tree.get("name") == "auto":
        if key.name == "model" and {"name"} < tree.keys() <= _WITHOUT_SIZES:
            return key.types[0](**preset("model", "small") | dict(tree))
        if changed := sorted(set(tree) - {"name"}):
            names = (name for name in preset_names(key.name) if name != "auto")
            choices = " or ".join(f"{key.name}={name}" for name in names)
            raise ConfigError(f"To set {key.name}.{changed[0]}, also choose {choices}.")
        return None
    types, given = _group_types(key), {f"{key.name}.{name}": v for name, v in tree.items()}
    if unknown := [name for name in given if name not in types]:
        raise ConfigError(f"There is no key {unknown[0]!r}. Choose from: {', '.join(types)}.")
    for each in fields(key.types[0]):
        if each.default is MISSING and each.name not in tree:
            raise ConfigError(f"{key.name}.{each.name} is missing. Give it a value.")
    converted = (_convert(name, value, types[name]) for name, value in given.items())
    return key.types[0](**dict(zip(tree, converted, strict=True)))


def _convert(name: str, value: Any, types: tuple[Any, ...]) -> Any:
    if type(value) is str and Path in types:
        if not value:
            raise ConfigError(f"{name}= is empty. Give a path, or leave the key out.")
        return files.as_path(value)
    if type(value) in types:
        return value
    if value == "auto" and type(None) in types:
        return None
    if type(value) is int and float in types:
        return float(value)
    if type(value) is float and int in types and value.is_integer():
        return int(value)
    raise ConfigError(f"{name} must be {_TYPE_NAMES.get(types[0], 'a path')}, not {value!r}.")
