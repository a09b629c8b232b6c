"""The `prepare` command, which fills the feature cache ahead of training."""

from collections.abc import Sequence

from fastspeech.cli.application import Job, launch
from fastspeech.config import PrepareConfig


def main(arguments: Sequence[str]) -> int:
    return launch("prepare", _run, arguments)


def _run(job: Job[PrepareConfig]) -> int:
    from fastspeech.preparation import prepare

    prepare(job.config.data)
    return 0
