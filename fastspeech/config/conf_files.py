"""Documenting each command's keys, for `--help` and for the files that `make conf` writes."""

import inspect
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from fastspeech.common import files
from fastspeech.config.compute import BuildConfig, DoctorConfig
from fastspeech.config.data import AlignConfig, AuditConfig, DataConfig, PrepareConfig, SplitConfig
from fastspeech.config.evaluation import EvaluateConfig
from fastspeech.config.export import ExportConfig
from fastspeech.config.info import InfoConfig
from fastspeech.config.serving import ServeConfig
from fastspeech.config.settings import REQUIRED, Key, Settings, keys, sections
from fastspeech.config.synthesis import InferConfig
from fastspeech.config.training import TrainConfig

SCHEMAS: dict[str, type[Settings]] = {
    "train": TrainConfig,
    "infer": InferConfig,
    "info": InfoConfig,
    "prepare": PrepareConfig,
    "split": SplitConfig,
    "audit": AuditConfig,
    "align": AlignConfig,
    "evaluate": EvaluateConfig,
    "export": ExportConfig,
    "serve": ServeConfig,
    "doctor": DoctorConfig,
    "build": BuildConfig,
}
_EXPERIMENT = Key(
    "File of settings to start from, in conf/experiment, such as smoke or ljspeech.",
    topic="Run",
    name="experiment",
    types=(str,),
    default=None,
)
_NOTICE = "# Written by `make conf`, from the declarations in fastspeech/config."


def description(schema: type[Settings]) -> list[str]:
    """Return the lines that describe a command: what it does, and then examples."""
    return inspect.cleandoc(schema.__doc__ or "").splitlines()


def documented_keys(schema: type[Settings]) -> list[Key]:
    """Return the keys that a command's help lists: its settings, and perhaps `experiment`."""
    experiment = [_EXPERIMENT] if schema._takes_experiments else []
    return [*keys(schema).values(), *experiment]


def by_topic(listed: Iterable[Key]) -> dict[str, list[Key]]:
    """Group keys by their topics, which come in the order of their first keys."""
    topics: dict[str, list[Key]] = {}
    for key in listed:
        topics.setdefault(key.topic, []).append(key)
    return topics


def written_default(key: Key) -> str:
    if key.default is None:
        return "auto" if key.auto else "null"
    return str(key.default).lower()


def written_help(key: Key) -> str:
    """Return a key's help, which says so if the key is required."""
    return f"{key.help} Required." if key.default == REQUIRED else key.help


def table(rows: Mapping[str, str], indent: str, width: int = 0, marker: str = "") -> list[str]:
    """Return lines with each name in a column of at least `width`, and its text wrapped beside it.

    `marker` starts each line of the text.
    """
    width = max([width, *map(len, rows)]) + 2
    lines = []
    for name, text in rows.items():
        lines += textwrap.wrap(
            text,
            width=100,
            initial_indent=f"{indent}{name:{width}}{marker}",
            subsequent_indent=" " * (len(indent) + width) + marker,
            break_on_hyphens=False,
        )
    return lines


def conf_files() -> dict[str, str]:
    """Return the text of each generated file, by its path within `conf/`."""
    return dict(file for command in SCHEMAS for file in conf_files_of(command))


def conf_files_of(command: str) -> list[tuple[str, str]]:
    """Return the path and the text of each generated file that a command reads."""
    found = {f"{command}.yaml": list(_command_file(SCHEMAS[command]))}
    if "data" in sections(SCHEMAS[command]):
        found["data/default.yaml"] = _topics(keys(DataConfig).values())
    return [(name, "\n".join([_NOTICE, *lines, ""])) for name, lines in found.items()]


def _command_file(schema: type[Settings]) -> Iterator[str]:
    yield from (f"# {line}" for line in description(schema))
    groups = [key for key in documented_keys(schema) if key.is_group or key is _EXPERIMENT]
    nested = sections(schema)
    if groups or "data" in nested:
        yield from ["", "defaults:", "  - _self_"]
        if "data" in nested:
            yield "  - data: default"
        if schema._takes_experiments and "model" not in keys(schema):
            yield "  - model: auto  # Unused, but an experiment may choose one."
        yield from _entries(groups, "  - ")
    yield from _topics(k for k in keys(schema).values() if "." not in k.name and not k.is_group)
    for name in (name for name in nested if name != "data"):
        yield from ["", f"{name}:", *_topics(keys(nested[name]).values(), "  ")[1:]]


def _topics(listed: Iterable[Key], indent: str = "") -> list[str]:
    """Return the YAML of these keys, with a blank line and a heading before each topic."""
    lines = []
    for topic, own in by_topic(listed).items():
        lines += ["", f"{indent}# {topic}", *_entries(own, indent)]
    return lines


def _entries(listed: Iterable[Key], indent: str) -> list[str]:
    rows = {f"{k.name.rpartition('.')[2]}: {written_default(k)}": written_help(k) for k in listed}
    return table(rows, indent, marker="# ")


if __name__ == "__main__":
    for name, text in conf_files().items():
        (files.bundled("conf") / name).write_text(text, encoding="utf-8")
