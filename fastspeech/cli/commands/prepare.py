"""The `prepare` command, which fills the feature cache ahead of training."""

from fastspeech.cli.application import Job
from fastspeech.config.data import PrepareConfig


def run(job: Job[PrepareConfig]) -> int:
    from fastspeech.preparation import prepare

    prepare(job.config.data)
    return 0
