"""`doctor` and `build`."""

import logging
from collections.abc import Sequence

from fastspeech.cli.application import Job, launch
from fastspeech.config import BuildConfig

log = logging.getLogger(__name__)


def doctor(arguments: Sequence[str]) -> int:
    # With nothing to read, it does without Hydra, which a bare node may lack.
    return launch("doctor", _doctor, arguments) if arguments else _doctor()


def _doctor(*_: object) -> int:
    from fastspeech.doctor import examine

    return 0 if examine() else 1


def build(arguments: Sequence[str]) -> int:
    return launch("build", _build, arguments)


def _build(job: Job[BuildConfig]) -> int:
    from fastspeech.ops.native.build import prebuild

    for path in prebuild(job.config.cuda):
        log.info(f"Wrote {path}.")
    return 0
