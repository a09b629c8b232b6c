"""Each command's help and its file in `conf/`, from the declarations. `make conf` writes them."""

import inspect
from collections.abc import Iterable, Iterator

from fastspeech.common import files
from fastspeech.config.compute import BuildConfig, DoctorConfig
from fastspeech.config.data import AlignConfig, AuditConfig, DataConfig, PrepareConfig, SplitConfig
from fastspeech.config.evaluation import EvaluateConfig
from fastspeech.config.export import ExportConfig
from fastspeech.config.serving import ServeConfig
from fastspeech.config.settings import Key, Settings, keys, sections
from fastspeech.config.synthesis import InferConfig
from fastspeech.config.training import TrainConfig

SCHEMAS: dict[str, type[Settings]] = {
    "train": TrainConfig,
    "infer": InferConfig,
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
    "an overlay from conf/experiment, such as smoke or ljspeech",
    name="experiment",
    types=(str,),
    default=None,
)
_NOTICE = "# Written by `make conf`, from the declarations in fastspeech/config."


def about(schema: type[Settings]) -> list[str]:
    """What the command does, in the first line, then examples."""
    return inspect.cleandoc(schema.__doc__ or "").splitlines()


def documented_keys(schema: type[Settings]) -> list[Key]:
    return [*keys(schema).values(), *[_EXPERIMENT] * schema._takes_experiments]


def written_default(key: Key) -> str:
    if key.default is None:
        return "auto" if key.auto else "null"
    return str(key.default).lower()


def conf_files() -> dict[str, str]:
    """The text of each, by its path within `conf/`."""
    found = {f"{name}.yaml": list(_command(schema)) for name, schema in SCHEMAS.items()}
    found["data/default.yaml"] = _entries(keys(DataConfig).values())
    return {name: "\n".join([_NOTICE, *lines, ""]) for name, lines in found.items()}


def _command(schema: type[Settings]) -> Iterator[str]:
    yield from (f"# {line}" for line in about(schema))
    groups = [key for key in documented_keys(schema) if key.is_group or key is _EXPERIMENT]
    nested = sections(schema)
    if groups or "data" in nested:
        yield from ["", "defaults:", "  - _self_", *["  - data: default"] * ("data" in nested)]
        if schema._takes_experiments and "model" not in keys(schema):
            yield "  - model: auto  # unused, but an experiment may choose one"
        yield from _entries(groups, "  - ")
    if own := [key for key in keys(schema).values() if "." not in key.name and not key.is_group]:
        yield from ["", *_entries(own)]
    for name in nested.keys() - {"data"}:
        yield from ["", f"{name}:", *_entries(keys(nested[name]).values(), "  ")]


def _entries(listed: Iterable[Key], indent: str = "") -> list[str]:
    helps = {f"{key.name.rpartition('.')[2]}: {written_default(key)}": key.help for key in listed}
    width = max(map(len, helps), default=0)
    return [f"{indent}{entry:{width}}  # {text}" for entry, text in helps.items()]


if __name__ == "__main__":
    for name, text in conf_files().items():
        (files.bundled("conf") / name).write_text(text, encoding="utf-8")
