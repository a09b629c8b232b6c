"""`--multirun`: a job for each combination of values, through Hydra's sweeper and launcher."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from fastspeech.cli.application import Job
from fastspeech.cli.composition import Composer, reading, to_settings, typed_keys
from fastspeech.cli.console import exit_code_of
from fastspeech.cli.overrides import OUTPUTS
from fastspeech.config.settings import Settings, keys
from fastspeech.errors import ConfigError

log = logging.getLogger(__name__)

_SIGNALLED = 128


class _Stopped(BaseException):
    """Hydra's launcher would go on to the next job after an `Exception`."""


def sweep(composer: Composer, run: Callable[[Job[Any]], int]) -> int:
    """A job that fails does not stop the others; a signal does. Returns the worst exit code."""
    _check_outputs(composer)
    task = partial(_run_job, composer.schema, run)
    try:
        with reading():
            batches = composer.hydra.multirun(composer.name, task, composer.overrides)
    except _Stopped as stopped:
        log.warning("The sweep stops here. Its later jobs have not run.")
        return int(stopped.args[0])
    codes = [job.return_value for job in chain(*batches or ())]
    if failed := [str(number) for number, code in enumerate(codes) if code]:
        log.warning(f"These jobs failed: {', '.join(failed)}.")
    return max(codes, default=0)


def _run_job(schema: type[Settings], run: Callable[[Job[Any]], int], composed: DictConfig) -> int:
    def job() -> int:
        hydra = HydraConfig.get()
        overrides: Any = OmegaConf.to_container(hydra.overrides.task)  # as typed, and unresolved
        given = typed_keys(overrides)
        config = _with_own_output(to_settings(schema, composed), given)
        log.info(f"Job {hydra.job.num}: {' '.join(each.lstrip('+') for each in overrides)}")
        return run(Job(config, given, ()))

    if (code := exit_code_of(job)) > _SIGNALLED:
        raise _Stopped(code)
    return code


def _with_own_output(config: Any, given: set[str]) -> Any:
    """An output that was left to its default goes into the job's own folder."""
    hydra = HydraConfig.get()
    folder = Path(str(hydra.sweep.dir), str(hydra.sweep.subdir))
    for name in set(OUTPUTS).intersection(keys(type(config))) - given:
        if getattr(config, name) == keys(type(config))[name].default:
            default = config.folder if getattr(config, "lines", False) else getattr(config, name)
            config = replace(config, **{name: folder / (default or "")})
    return config


def _check_outputs(composer: Composer) -> None:
    """Before the first job: every job's settings are right, and no two write to one place."""
    taken = set()
    for config in _configs(composer):
        for name in set(OUTPUTS).intersection(keys(composer.schema)):
            if (place := getattr(config, name).resolve()) in taken:
                raise ConfigError(
                    f"Several jobs would write to {getattr(config, name)}. Put a swept key or the "
                    f"job's number in it, in single quotes: '{name}=try-${{hydra:job.num}}'."
                )
            taken.add(place)


def _configs(composer: Composer) -> Iterator[Any]:
    """Of each job, unless a sweeper plugin is to choose them."""
    base, loader = composer.compose(), composer.hydra.config_loader
    if not base.hydra.sweeper._target_.endswith(BasicSweeper.__name__):
        return
    from_files = [f"{key}={value}" for key, value in (base.hydra.sweeper.params or {}).items()]
    with reading():
        parsed = OverridesParser.create(loader).parse_overrides(from_files + composer.overrides)
        for number, overrides in enumerate(BasicSweeper.split_arguments(parsed, None)[0]):
            composed = loader.load_sweep_config(base, overrides)
            composed.hydra.job.id = composed.hydra.job.num = number
            HydraConfig.instance().set_config(composed)
            yield _with_own_output(to_settings(composer.schema, composed), typed_keys(overrides))
