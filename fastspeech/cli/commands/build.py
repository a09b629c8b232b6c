"""The `build` command, which compiles the native kernels ahead of their use."""

import logging

from fastspeech.cli.application import Job
from fastspeech.config.compute import BuildConfig

log = logging.getLogger(__name__)


def run(job: Job[BuildConfig]) -> int:
    from fastspeech.ops.native.build import prebuild

    for path in prebuild(job.config.cuda):
        log.info(f"Wrote {path}.")
    return 0
