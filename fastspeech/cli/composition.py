"""Composing a command's settings with Hydra, from `key=value` arguments to a frozen dataclass."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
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
# Hydra 1.3 warns without this argument, and 1.4 warns with it.
_VERSION_BASE: dict[str, Any] = {"version_base": "1.3"} if hydra.__version__[:4] == "1.3." else {}
_FULL_ERROR = "HYDRA_FULL_ERROR"  # has `hydra.main` raise an error, and not print it and exit


class _ConfigDirPlugin(SearchPathPlugin):
    """The plugin that has Hydra search the folder of `--config-dir`, after `conf/`."""

    folder: ClassVar[Path | None] = None  # Hydra makes the instances, and passes no arguments

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder:
            search_path.append("command-line", f"file://{self.folder}")


class Composer:
    """Hydra, set up for one command line, whose values are quoted so that they arrive as typed."""

    def __init__(
        self,
        command: str,
        arguments: Sequence[str],
        *,
        multirun: bool,
        config_dir: str | None,
        config_name: str | None,
    ) -> None:
        self.schema = SCHEMAS[command]
        self._config_name = config_name or command
        self._mode = RunMode.MULTIRUN if multirun else RunMode.RUN
        self._conf = str(files.bundled("conf"))
        _ConfigDirPlugin.folder = files.as_path(config_dir).absolute() if config_dir else None
        if _ConfigDirPlugin.folder and not _ConfigDirPlugin.folder.is_dir():
            raise ConfigError(f"--config-dir {config_dir} is not a folder. Name one.")
        Plugins.instance().register(_ConfigDirPlugin)
        with hydra.initialize_config_dir(self._conf, command, **_VERSION_BASE):
            self.loader = GlobalHydra.instance().config_loader()
        self.overrides = [*_QUIET, f"hydra.job.name={command}"]
        self.overrides += [to_override(a, self.schema, self.loader, multirun) for a in arguments]

    def compose(self) -> DictConfig:
        """Return the composed settings, with Hydra's own under the key `hydra`."""
        with as_config_errors():
            composed = self.loader.load_configuration(self._config_name, self.overrides, self._mode)
        if "experiment" in composed:  # Hydra put the overlay's keys under its group's name
            raise ConfigError(
                'The experiment sets no key. Make "# @package _global_" the first line of its file.'
            )
        HydraConfig.instance().set_config(composed)  # for ${hydra:...}
        return composed

    def run_main(self, flags: Sequence[str], task: Callable[[DictConfig], Any]) -> None:
        """Run `hydra.main` with these flags, to print the settings or to call `task` for each job.

        A single job does without `hydra.main`, which composes twice and makes an output folder.
        """
        main = hydra.main(self._conf, self._config_name, **_VERSION_BASE)(task)
        with ExitStack() as stack, as_config_errors():
            stack.callback(setattr, sys, "argv", sys.argv)
            sys.argv = [sys.argv[0], *flags, *self.overrides]
            if _FULL_ERROR not in os.environ:
                stack.callback(os.environ.pop, _FULL_ERROR)
            os.environ[_FULL_ERROR] = "1"
            main()


def to_settings(schema: type[Settings], composed: DictConfig) -> Settings:
    """Resolve the interpolations in `composed`, and return its checked values as a `schema`."""
    wanted = [str(name) for name in composed if name != "hydra"]
    if schema._takes_experiments:  # an experiment is written for train, which has more keys
        only_train = TrainConfig.__dataclass_fields__.keys() - schema.__dataclass_fields__.keys()
        wanted = [name for name in wanted if name not in only_train]
    with as_config_errors():
        tree: Any = OmegaConf.to_container(OmegaConf.masked_copy(composed, wanted), resolve=True)
    return from_values(schema, from_plain(schema, tree))


@contextmanager
def as_config_errors() -> Iterator[None]:
    """Turn an error of Hydra, OmegaConf or YAML into a short `ConfigError` with a remedy."""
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
