"""The texts of `--help` and `--version`."""

from contextlib import suppress

import fastspeech
from fastspeech.config import conf_files
from fastspeech.config.conf_files import SCHEMAS, description, table
from fastspeech.config.settings import REQUIRED, Key

_FLAGS = {
    "--cfg job": "Print the settings and stop. Add --resolve to fill in each ${key}.",
    "--multirun, -m": "Run once for each combination of values, given as key=a,b.",
    "--config-dir DIR": "Also look in DIR for presets and files like those in conf/.",
    "--config-name NAME": "Start from NAME.yaml in that folder.",
    "--version": "Print the version.",
}


def usage() -> str:
    summaries = {name: description(schema)[0] for name, schema in SCHEMAS.items()}
    lines = ["Usage: fastspeech COMMAND [key=value ...] [--help]", "", *table(summaries, "  ")]
    return "\n".join(lines)


def help_text(command: str) -> str:
    """Return a command's description, its keys by topic with their defaults, and the flags."""
    topics = conf_files.by_topic(conf_files.documented_keys(SCHEMAS[command]))
    tables = {
        topic: {_with_default(key): conf_files.written_help(key) for key in keys}
        for topic, keys in topics.items()
    } | {"Flags": _FLAGS}
    width = max(len(name) for rows in tables.values() for name in rows)
    lines = description(SCHEMAS[command])
    for heading, rows in tables.items():
        lines += ["", f"{heading}:", *table(rows, "  ", width)]
    return "\n".join(lines)


def version() -> str:
    """Return our version, with those of Hydra and torch if they are installed."""
    from importlib import metadata  # it is slow to import

    others = []
    for name, package in (("Hydra", "hydra-core"), ("torch", "torch")):
        with suppress(metadata.PackageNotFoundError):
            others.append(f"{name} {metadata.version(package)}")
    return f"fastspeech {fastspeech.__version__} ({', '.join(others)})"


def _with_default(key: Key) -> str:
    default = conf_files.written_default(key)
    return f"{key.name}={'' if default in ('null', REQUIRED) else default}"
