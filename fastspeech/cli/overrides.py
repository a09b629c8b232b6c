"""Quoting a user's arguments for Hydra, whose grammar rejects commas, `#` and accents."""

import os
import re
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.types import Quote, QuotedString

from fastspeech.cli.direct import NEVER_NULL
from fastspeech.common import files
from fastspeech.config.checks import one_of
from fastspeech.config.conf_files import documented_keys
from fastspeech.config.plain import leaf_types, unknown_key
from fastspeech.config.settings import Settings, sections
from fastspeech.errors import ConfigError

OUTPUT_KEYS = ("run_dir", "out")
_NEVER_SWEPT = ("text", *OUTPUT_KEYS)


def to_override(argument: str, schema: type[Settings], loader: ConfigLoader, sweep: bool) -> str:
    """Return a `key=value` argument as a Hydra override, or raise for an unknown key or preset."""
    typed_key, equals, value = argument.partition("=")
    key, types = typed_key.lstrip("+"), leaf_types(schema)
    if not equals:
        raise ConfigError(
            f"Expected key=value, not {argument!r}. Quote a value that has spaces in it; "
            "--help lists the keys."
        )
    if key in types:
        return f"++{key}={_quote_value(key, value, types[key], sweep)}"
    if key.startswith(("hydra.", "hydra/")):
        return argument
    groups = [each.name for each in documented_keys(schema) if each.name not in types]
    choices = loader.get_group_options(key) if key.isidentifier() else []
    chosen = value.split(",") if sweep else [value]
    if key in groups or (key in sections(schema) and set(chosen) <= set(choices)):
        for name in chosen if "(" not in value else ():  # glob(*) is Hydra's to check
            one_of(choices, key, name)
        return f"{key}={value}"
    if choices and not (files.bundled("conf") / key).is_dir():  # a group of the user's own
        return argument
    raise unknown_key(schema, key, groups)


def _quote_value(key: str, value: str, types: tuple[type, ...], sweep: bool) -> str:
    """Quote a text or a path. A text is literal, and so is a path that exists as typed."""
    if types[0] not in (str, Path):
        return value
    is_path = types[0] is Path
    if is_path and value and os.path.lexists(files.as_path(value)):
        return _quoted(_escaped(value))
    if value == "null" and type(None) in types and key not in NEVER_NULL:
        return value
    parts = value.split(",") if sweep and key not in _NEVER_SWEPT else [value]
    return ",".join(_quoted(_with_names(part) if is_path else _escaped(part)) for part in parts)


def _escaped(text: str) -> str:
    """Escape each `${`, so that OmegaConf finds no interpolation in the text."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _with_names(path: str) -> str:
    """Make `${model}` and `${precision}` in a path stand for the preset's name, not its keys."""
    return re.sub(r"(?<!\\)\$\{(model|precision)\}", r"${\1.name}", path)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
