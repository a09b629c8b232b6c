"""Reading a command line of plain `key=value` settings without Hydra, which takes 0.2 s to start.

Anything else is left to Hydra, and where both can read a line they give the same settings.
"""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastspeech.common import files
from fastspeech.config.conf_files import SCHEMAS, conf_files_of, documented_keys
from fastspeech.config.plain import from_plain, leaf_types, unknown_key
from fastspeech.config.settings import REQUIRED, Settings, from_values, keys, sections

NEVER_NULL = ("text", "speaker")
_WORDS = {"true": True, "false": False, "null": None, "auto": "auto"}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def read_directly(command: str, arguments: Sequence[str]) -> Settings | None:
    """Return the command's settings, or None if these arguments need Hydra."""
    schema, conf = SCHEMAS[command], files.bundled("conf")
    types, declared = leaf_types(schema), keys(schema)
    pairs = [argument.partition("=") for argument in arguments]
    if (
        not all(equals and re.fullmatch(r"(?!hydra)[\w.]+", key) for key, equals, _ in pairs)
        or find_spec("hydra_plugins")
        or any((conf / name).read_text("utf-8") != text for name, text in conf_files_of(command))
    ):
        return None
    groups = [each.name for each in documented_keys(schema) if each.name not in types]
    given: dict[str, Any] = {k: REQUIRED for k, key in declared.items() if key.default == REQUIRED}
    for key, _, text in pairs:
        if key not in (*types, *groups, *sections(schema)) and not (conf / key).is_dir():
            raise unknown_key(schema, key, groups)
        if (
            key not in types
            or key not in declared
            or "\\" in text
            or "${" in text
            or text == REQUIRED
        ):
            return None
        if types[key][0] is Path and text == "null":  # a file may have that name
            return None
        if types[key][0] in (str, Path):
            is_null = text == "null" and type(None) in types[key] and key not in NEVER_NULL
            given[key] = None if is_null else text
        elif text in _WORDS:
            given[key] = _WORDS[text]
        elif number := _NUMBER.fullmatch(text):
            given[key] = float(text) if number[2] else int(text)
        else:
            return None
    return from_values(schema, from_plain(schema, given))
