"""From `key=value` arguments, through Hydra, to a frozen dataclass."""

import dataclasses
import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from fastspeech import files
from fastspeech.cli.help import help_text
from fastspeech.config import preset_names
from fastspeech.config.checks import one_of
from fastspeech.errors import ConfigError

Config = TypeVar("Config")

_GROUPS = ("model", "precision", "experiment")
_NAMES = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def _types(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) or (hint,)


def _leaves(schema: type, prefix: str = "") -> Iterator[tuple[str, tuple[Any, ...]]]:
    for name, hint in get_type_hints(schema).items():
        if dataclasses.is_dataclass(nested := _types(hint)[0]) and isinstance(nested, type):
            yield from _leaves(nested, f"{prefix}{name}.")
        else:
            yield prefix + name, _types(hint)


def parse(command: str, schema: type[Config], arguments: Sequence[str]) -> Config:
    """Text and paths go round Hydra, whose grammar rejects commas, `#`, `${` and accents."""
    leaves = dict(_leaves(schema))
    groups = [group for group in _GROUPS if f"\n  {group}=" in help_text(command)]
    overrides, literals = [], {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        key = key.lstrip("+")
        if not equals:
            raise ConfigError(
                f"Expected key=value, not {argument!r}. Quote a value that has spaces in it; "
                "--help lists the keys."
            )
        if key not in leaves and key not in groups:
            close = difflib.get_close_matches(key, [*leaves, *groups], n=1, cutoff=0.5)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise ConfigError(f"{command} has no key {key!r}.{guess} --help lists the keys.")
        if key in groups:
            one_of(preset_names(key), key, value)
        elif leaves[key][0] in (str, Path) and argument != "run_dir=auto":
            literals[key] = value
            continue
        overrides.append(f"{key}={value}" if key in groups else f"++{key}={value}")

    values = _compose(command, overrides)
    for key, value in literals.items():
        *sections, name = key.split(".")
        (values[sections[0]] if sections else values)[name] = _Literal(value)
    return _build(schema, values, "")


def _compose(command: str, overrides: list[str]) -> Any:
    # Imported here, so that doctor runs on a node that has no Hydra.
    from hydra import compose, initialize_config_dir
    from hydra.errors import HydraException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        with initialize_config_dir(str(files.bundled("conf")), version_base="1.3"):
            return OmegaConf.to_container(compose(command, overrides), resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        reason = str(error).partition("\n")[0]
        typed = " ".join(override.lstrip("+") for override in overrides)
        raise ConfigError(f"Cannot read {typed}: {reason}. --help lists the keys.") from error


class _Literal(str):
    """Text as the user typed it: `text=auto` speaks that word."""


def _build(schema: type[Config], values: dict[str, Any], prefix: str) -> Config:
    hints = get_type_hints(schema)
    return schema(**{k: _convert(prefix + k, values[k], _types(hints[k])) for k in hints})


def _convert(key: str, value: Any, types: tuple[Any, ...]) -> Any:
    if dataclasses.is_dataclass(types[0]):
        if value.get("name") != "auto":
            return _build(types[0], value, f"{key}.")  # type: ignore[arg-type]
        if changed := sorted(set(value) - {"name"}):
            choices = " or ".join(f"{key}={name}" for name in preset_names(key) if name != "auto")
            raise ConfigError(f"To set {key}.{changed[0]}, also choose {choices}.")
        return None
    if isinstance(value, _Literal):
        if Path not in types:
            return str(value)
        if not value:
            raise ConfigError(f"{key}= is empty. Give a path, or leave the key out.")
        return Path(value).expanduser()
    if value == "???":
        raise ConfigError(f"{key}= is required. --help shows an example.")
    if value in (None, "auto") and type(None) in types:
        return None
    if type(value) in types:
        return value
    if type(value) is str and Path in types:
        return Path(value).expanduser()
    if type(value) is int and float in types:
        return float(value)
    if type(value) is float and int in types and value.is_integer():
        return int(value)
    raise ConfigError(f"{key} must be {_NAMES.get(types[0], 'a path')}, not {value!r}.")
