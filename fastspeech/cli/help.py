"""What `--help` and `--version` print."""

from contextlib import suppress
from importlib import metadata

import fastspeech
from fastspeech.config.conf_files import SCHEMAS, about, documented_keys, written_default

_FLAGS = {
    "--cfg job": "print the settings and stop; --resolve fills in each ${key}",
    "--multirun, -m": "run once for each combination of values, given as key=a,b",
    "--config-dir DIR": "look in DIR for more groups and files, as in conf/",
    "--config-name NAME": "start from NAME.yaml there",
    "--version": "print the version",
}


def usage() -> str:
    summaries = {name: about(schema)[0] for name, schema in SCHEMAS.items()}
    return "\n".join(["Usage: fastspeech COMMAND [key=value ...] [--help]", "", *_table(summaries)])


def help_text(command: str) -> str:
    keys = {}
    for key in documented_keys(SCHEMAS[command]):
        default = written_default(key)
        keys[f"{key.name}={'' if default in ('null', '???') else default}"] = key.help
    listed = ["", "Keys:", *_table(keys)] if keys else []
    return "\n".join([*about(SCHEMAS[command]), *listed, "", "Flags:", *_table(_FLAGS)])


def version() -> str:
    others = []
    for name, package in (("Hydra", "hydra-core"), ("torch", "torch")):
        with suppress(metadata.PackageNotFoundError):
            others.append(f"{name} {metadata.version(package)}")
    return f"fastspeech {fastspeech.__version__} ({', '.join(others)})"


def _table(rows: dict[str, str]) -> list[str]:
    width = max(map(len, rows)) + 2
    return [f"  {name:{width}}{text}" for name, text in rows.items()]
