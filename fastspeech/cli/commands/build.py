"""The `build` command, which compiles the native kernels ahead of their use."""

import logging
from collections.abc import Sequence

from fastspeech.cli.application import Job, launch
from fastspeech.config import BuildConfig

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    return launch("build", _run, arguments)


def _run(job: Job[BuildConfig]) -> int:
    from fastspeech.ops.native.build import prebuild

    for path in prebuild(job.config.cuda):
        log.info(f"Wrote {path}.")
    return 0
