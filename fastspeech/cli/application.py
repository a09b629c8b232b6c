"""Running a command as a Hydra application: one job, a sweep, or printing its settings."""

import argparse
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, TypeVar

from fastspeech.cli.direct import read_directly
from fastspeech.errors import ConfigError

Config = TypeVar("Config")


@dataclass(frozen=True)
class Job(Generic[Config]):
    """One run of a command: its settings, and the command line that they came from."""

    config: Config
    given: Collection[str]  # the keys that the command line named
    arguments: Sequence[str]  # the arguments that would run this job again; empty in a sweep


class _FlagParser(argparse.ArgumentParser):
    """The parser of the Hydra flags that the commands support."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("arguments", nargs="*")
        self.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
        self.add_argument("--resolve", action="store_true")
        self.add_argument("--package", "-p")
        self.add_argument("--multirun", "-m", action="store_true")
        self.add_argument("--config-dir", "-cd")
        self.add_argument("--config-name", "-cn")

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. Settings are key=value; --help lists them and the flags.")


def launch(command: str, run: Callable[[Job[Any]], int], arguments: Sequence[str]) -> int:
    """Call `run` for each job that the arguments ask for, and return the exit code."""
    if (config := read_directly(command, arguments)) is not None:
        return run(Job(config, given_keys(arguments), arguments))
    return _launch_with_hydra(command, run, arguments)


def given_keys(overrides: Sequence[str]) -> set[str]:
    return {override.partition("=")[0].lstrip("+") for override in overrides}


def _launch_with_hydra(
    command: str, run: Callable[[Job[Any]], int], arguments: Sequence[str]
) -> int:
    from hydra.types import RunMode

    from fastspeech.cli.composition import Composer, to_settings
    from fastspeech.cli.sweep import sweep

    flags = _FlagParser().parse_intermixed_args(arguments)
    if flags.cfg and flags.multirun:
        raise ConfigError("--cfg prints the settings of one job. Leave out --multirun.")
    if not flags.cfg and (flags.resolve or flags.package):
        raise ConfigError("--resolve and --package are for printing settings. Add --cfg job.")
    composer = Composer(
        command,
        flags.arguments,
        multirun=flags.multirun,
        config_dir=flags.config_dir,
        config_name=flags.config_name,
    )
    if flags.cfg:
        package = [f"--package={flags.package}"] if flags.package else []
        resolve = ["--resolve"] if flags.resolve else []
        composer.run_main([f"--cfg={flags.cfg}", *package, *resolve], task=lambda _: None)
        return 0
    composed = composer.compose()
    if flags.multirun or composed.hydra.mode == RunMode.MULTIRUN:
        return sweep(composer, composed, run)
    if own := [argument for argument in flags.arguments if argument.lstrip("+")[:5] == "hydra"]:
        raise ConfigError(f"{own[0]} is for --multirun. One job writes to run_dir or out.")
    return run(Job(to_settings(composer.schema, composed), given_keys(flags.arguments), arguments))
