"""From `key=value` arguments, through Hydra, to a frozen dataclass."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from fastspeech.cli.overrides import to_override
from fastspeech.common import files
from fastspeech.config import TrainConfig
from fastspeech.config.conf_files import SCHEMAS
from fastspeech.config.plain import from_plain
from fastspeech.config.settings import Settings, from_values
from fastspeech.errors import ConfigError

# The commands have their own logging, and a run records its own settings.
_QUIET = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null"]


class Composer:
    """Hydra, set up for one command line.

    `hydra.main` would read `sys.argv` itself, and so could take no text as typed.
    """

    def __init__(self, command: str, flags: argparse.Namespace) -> None:
        version.setbase("1.3")
        path = create_config_search_path(str(files.bundled("conf")))
        if flags.config_dir:
            folder = files.as_path(flags.config_dir).absolute()
            if not folder.is_dir():
                raise ConfigError(f"--config-dir {flags.config_dir} is not a folder. Name one.")
            path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
        self.hydra = Hydra(command, ConfigLoaderImpl(path))
        self.schema, self.name = SCHEMAS[command], flags.config_name or command
        self.overrides = _QUIET + [
            to_override(argument, self.schema, self.hydra.config_loader, flags.multirun)
            for argument in flags.arguments
        ]
        self.mode = RunMode.MULTIRUN if flags.multirun else RunMode.RUN

    def compose(self) -> DictConfig:
        with reading():
            composed = self.hydra.compose_config(self.name, self.overrides, self.mode)
        if "experiment" in composed:  # Hydra put the overlay's keys under its group's name
            raise ConfigError(
                'The experiment sets no key. Make "# @package _global_" the first line of its file.'
            )
        HydraConfig.instance().set_config(composed)  # for ${hydra:...}
        return composed

    def show(self, part: str, package: str | None, resolve: bool) -> None:
        with reading():
            self.hydra.show_cfg(self.name, self.overrides, part, package, resolve)


def typed_keys(overrides: Sequence[str]) -> set[str]:
    return {override.partition("=")[0].lstrip("+") for override in overrides}


def to_settings(schema: type[Settings], composed: DictConfig) -> Settings:
    wanted = [str(name) for name in composed if name != "hydra"]
    if schema._takes_experiments:  # an experiment is written for train, which has more keys
        only_train = TrainConfig.__dataclass_fields__.keys() - schema.__dataclass_fields__.keys()
        wanted = [name for name in wanted if name not in only_train]
    with reading():
        tree: Any = OmegaConf.to_container(OmegaConf.masked_copy(composed, wanted), resolve=True)
    return from_values(schema, from_plain(schema, tree))


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        lines = str(error).strip().splitlines()
        reason = " ".join(map(str.strip, lines[: 4 if isinstance(error, YAMLError) else 1]))
        if key := getattr(error, "full_key", None):
            reason = f"{key}: {reason}"
        if isinstance(error, OmegaConfBaseException):
            remedy = r"In a path, ${key} stands for another key's value, and \${ for itself."
        elif lines[0].startswith("Ambiguous value"):
            remedy = "To run each of several values, add --multirun. --help lists the keys."
        else:
            remedy = "--help lists the keys."
        raise ConfigError(f"Cannot read the settings: {reason.rstrip('.')}.\n{remedy}") from error
