"""Running `--multirun`: a job for each combination of values, by Hydra's sweeper and launcher."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from fastspeech.cli.application import Job, given_keys
from fastspeech.cli.composition import Composer, as_config_errors, to_settings
from fastspeech.cli.console import exit_code_of
from fastspeech.cli.overrides import OUTPUT_KEYS
from fastspeech.common import files
from fastspeech.config.settings import Settings, keys
from fastspeech.errors import ConfigError

log = logging.getLogger(__name__)

_SIGNALLED = 128  # an exit code above this is that of a signal


class _SweepStopped(BaseException):
    """A job's end by a signal. After an `Exception`, Hydra's launcher would start the next job."""


def sweep(composer: Composer, base: DictConfig, run: Callable[[Job[Any]], int]) -> int:
    """Run every job of the sweep that `base` was composed for, and return the worst exit code.

    A job that fails does not stop the others; a signal does.
    """
    _check_jobs(composer, base)
    with as_config_errors():
        sweep_dir = Path(str(base.hydra.sweep.dir))
    # `hydra.main` returns nothing, and a launcher may run jobs on other machines. So a job that
    # fails leaves its exit code in a file, on the file system that holds the sweep's folder.
    with files.scratch(files.nearest_existing(sweep_dir)) as failures:
        try:
            composer.run_main(["--multirun"], partial(_run_job, composer.schema, run, failures))
        except _SweepStopped as stopped:
            log.warning("The sweep stops here. Its later jobs have not run.")
            return int(stopped.args[0])
        codes = {int(path.stem): int(path.read_text()) for path in failures.glob("*.code")}
    if codes:
        log.warning(f"These jobs failed: {', '.join(map(str, sorted(codes)))}.")
    return max(codes.values(), default=0)


def _run_job(
    schema: type[Settings], run: Callable[[Job[Any]], int], failures: Path, composed: DictConfig
) -> int:
    """Run one job, in whichever process the launcher chose, and return its exit code."""
    hydra = HydraConfig.get()

    def job() -> int:
        overrides: Any = OmegaConf.to_container(hydra.overrides.task)  # as typed, and unresolved
        given = given_keys(overrides)
        config = _with_own_output(to_settings(schema, composed), given)
        log.info(f"Job {hydra.job.num}: {' '.join(each.lstrip('+') for each in overrides)}")
        return run(Job(config, given, ()))

    if (code := exit_code_of(job)) > _SIGNALLED:
        raise _SweepStopped(code)
    if code:
        with suppress(FileNotFoundError):  # a cluster's job may outlive the command that sent it
            (failures / f"{hydra.job.num}.code").write_text(str(code))
    return code


def _with_own_output(config: Any, given: set[str]) -> Any:
    """Return `config`, with each output that was left to its default in the job's own folder."""
    hydra = HydraConfig.get()
    folder = Path(str(hydra.sweep.dir), str(hydra.sweep.subdir))
    for name in set(OUTPUT_KEYS).intersection(keys(type(config))) - given:
        if getattr(config, name) == keys(type(config))[name].default:
            default = config.folder if getattr(config, "lines", False) else getattr(config, name)
            config = replace(config, **{name: folder / (default or "")})
    return config


def _check_jobs(composer: Composer, base: DictConfig) -> None:
    """Check that every job's settings are valid, and that no two jobs write to one place."""
    taken = set()
    for config in _job_settings(composer, base):
        for name in set(OUTPUT_KEYS).intersection(keys(composer.schema)):
            if (place := getattr(config, name).resolve()) in taken:
                raise ConfigError(
                    f"Several jobs would write to {getattr(config, name)}. Put a swept key or the "
                    f"job's number in it, in single quotes: '{name}=try-${{hydra:job.num}}'."
                )
            taken.add(place)


def _job_settings(composer: Composer, base: DictConfig) -> Iterator[Any]:
    """Yield the settings of each job, or none if a sweeper plugin is to choose them."""
    if not base.hydra.sweeper._target_.endswith(".BasicSweeper"):
        return
    from_files = [f"{key}={value}" for key, value in (base.hydra.sweeper.params or {}).items()]
    with as_config_errors():
        parser, choices = OverridesParser.create(composer.loader), {}
        for override in parser.parse_overrides(from_files + composer.overrides):
            if not override.is_sweep_override():
                values = [override.get_value_element_as_str()]
            elif override.is_discrete_sweep():
                values = list(override.sweep_string_iterator())
            else:
                return  # Hydra refuses an interval, with its own message
            key = override.get_key_element()
            choices[key] = [f"{key}={value}" for value in values]
        for number, overrides in enumerate(product(*choices.values())):
            composed = composer.loader.load_sweep_config(base, list(overrides))
            composed.hydra.job.id, composed.hydra.job.num = str(number), number
            HydraConfig.instance().set_config(composed)
            yield _with_own_output(to_settings(composer.schema, composed), given_keys(overrides))
